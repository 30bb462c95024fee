//! Cancels the cost that only shifted, and keeps what stands clear of the noise.
//!
//! Functions are tested, since their sums are steadier than their lines. What is left of a function's change is
//! then laid on its lines.

use super::groups::Groups;
use super::matching::Account;
use super::noise::{Estimate, Noise, Sum};
use super::series::bound;

/// The chance that identical code gets a cause, over all functions.
const FALSE_ALARMS: f64 = 0.002;
/// In standard errors: what a change needs to offset a neighbour's, or to be laid on one line of a function.
const NOTICEABLE: f64 = 2.0;

/// A change that is to be reported.
#[derive(Clone, Debug)]
pub(super) struct Finding {
    /// Indices of accounts. The first has the largest part, of those that have a line.
    pub accounts: Vec<usize>,
    pub change: Estimate,
}

/// A line's change, less what it has cancelled.
struct Entry {
    account: usize,
    left: Estimate,
}

pub(super) struct Netting<'a> {
    pub accounts: &'a [Account<'a>],
    pub noise: Noise,
    /// A smaller change is not worth a reader's time.
    pub least: f64,
}

impl Netting<'_> {
    pub(super) fn findings(&self, groups: &Groups) -> Vec<Finding> {
        let sums: Vec<Sum> = groups.members.iter().map(|members| self.sum(members)).collect();
        let whole: Vec<Estimate> = sums.iter().map(|sum| self.noise.change(sum)).collect();
        let mut left = whole.clone();
        for [one, other] in &groups.neighbours {
            let is_noticeable = [one, other].iter().all(|group| whole[**group].stands_clear_by(NOTICEABLE));
            if is_noticeable && let Ok([one, other]) = left.get_disjoint_mut([*one, *other]) {
                cancel(one, other);
            }
        }
        let could_matter = |sum: &&Sum| sum.costs.iter().any(|cost| cost.mean() >= self.least);
        let bound = bound(FALSE_ALARMS / sums.iter().filter(could_matter).count().max(1) as f64);
        let counts = |change: Estimate| change.value.abs() >= self.least && change.stands_clear_by(bound);

        let mut findings = Vec::new();
        for (members, left) in groups.members.iter().zip(left) {
            if counts(left) {
                findings.extend(self.on_lines(members, left));
                continue;
            }
            // A new line need not drown in the noise of the large function around it.
            let edited: Vec<usize> =
                members.iter().copied().filter(|index| self.accounts[*index].is_edited).collect();
            let change = self.noise.change(&self.sum(&edited));
            if counts(change) && left.value / change.value > 0.5 {
                findings.extend(self.on_lines(&edited, change));
            }
        }
        findings.sort_by(|one, other| other.change.value.abs().total_cmp(&one.change.value.abs()));
        findings
    }

    fn sum(&self, members: &[usize]) -> Sum {
        Sum::of(members.iter().map(|index| &self.accounts[*index]))
    }

    /// Shares out `change`, which is what its neighbours left of a group's.
    fn on_lines(&self, members: &[usize], change: Estimate) -> Vec<Finding> {
        let entry =
            |account: &usize| Entry { account: *account, left: self.noise.change(&self.sum(&[*account])) };
        let (mut takers, mut givers): (Vec<Entry>, Vec<Entry>) =
            members.iter().map(entry).partition(|entry| entry.left.value * change.value > 0.0);
        let whole: f64 = takers.iter().chain(&givers).map(|entry| entry.left.value).sum();
        givers.sort_by(|one, other| other.left.value.abs().total_cmp(&one.left.value.abs()));
        let givers = givers.into_iter().map(|giver| (Some(&self.accounts[giver.account]), giver.left));
        for (giver, mut amount) in
            givers.chain([(None, Estimate { value: change.value - whole, variance: 0.0 })])
        {
            let remoteness = |taker: &Entry| self.remoteness(giver, amount.value, taker);
            takers.sort_by(|one, other| remoteness(one).total_cmp(&remoteness(other)));
            takers.iter_mut().for_each(|taker| cancel(&mut taker.left, &mut amount));
            takers.retain(|taker| taker.left.value != 0.0);
        }
        // A function's heading says nothing of its work, so it does not lead.
        let largest =
            takers.iter().max_by(|one, other| one.left.value.abs().total_cmp(&other.left.value.abs()));
        let heading = largest.map(|entry| entry.account).filter(|account| self.accounts[*account].is_heading);
        let has_line =
            |entry: &Entry| self.accounts[entry.account].has_line() && Some(entry.account) != heading;
        takers.sort_by(|one, other| {
            has_line(other).cmp(&has_line(one)).then(other.left.value.abs().total_cmp(&one.left.value.abs()))
        });

        // Against a baseline that has no lines here, each line would seem to be new.
        let mut before = members.iter().flat_map(|index| &self.accounts[*index].bills[0]).peekable();
        let is_blind = before.peek().is_some() && before.all(|bill| bill.spot.position.is_none());
        let is_worth_it = |left: Estimate| left.value.abs() >= self.least && left.stands_clear_by(NOTICEABLE);
        let lined: Vec<_> = takers
            .iter()
            .filter(|entry| has_line(entry))
            .map(|entry| self.accounts[entry.account].function)
            .collect();
        let (single, rest): (Vec<Entry>, Vec<Entry>) = takers.into_iter().partition(|entry| {
            let can_stand_alone = if has_line(entry) {
                !is_blind
            } else {
                !lined.contains(&self.accounts[entry.account].function)
            };
            can_stand_alone && is_worth_it(entry.left)
        });
        let mut findings: Vec<Finding> = single
            .iter()
            .map(|entry| Finding { accounts: vec![entry.account], change: entry.left })
            .collect();
        let accounts: Vec<usize> = rest.iter().map(|entry| entry.account).collect();
        let remainder = Estimate {
            value: rest.iter().map(|entry| entry.left.value).sum(),
            variance: rest.iter().map(|entry| entry.left.variance).sum(),
        };
        match findings.first_mut() {
            _ if rest.is_empty() => {}
            None => findings.push(Finding { accounts, change }),
            Some(_) if !is_worth_it(remainder) => {}
            Some(_) if has_line(&rest[0]) => findings.push(Finding { accounts, change: remainder }),
            // Code with no line most likely serves the line that changed most.
            Some(first) => {
                first.accounts.extend(accounts);
                first.change.value += remainder.value;
                first.change.variance += remainder.variance;
            }
        }
        findings
    }

    /// How unlikely it is that what one line lost is what another gained. It is likely if the two are near and
    /// the amounts are alike.
    fn remoteness(&self, giver: Option<&Account<'_>>, amount: f64, taker: &Entry) -> f64 {
        let account = &self.accounts[taker.account];
        let distance = match (giver.and_then(|giver| giver.position), account.position) {
            (Some((file, one)), Some((same, other))) if file == same => one.abs_diff(other),
            _ => 20,
        };
        let is_stranger = account.is_edited && !giver.is_some_and(|giver| giver.is_edited);
        (taker.left.value / amount).abs().ln().abs()
            + f64::from(distance).ln_1p() / 2.0
            + 2.0 * f64::from(is_stranger)
    }
}

/// Takes the smaller of two opposite changes from both. The other's doubt goes with it.
fn cancel(one: &mut Estimate, other: &mut Estimate) {
    if one.value * other.value < 0.0 {
        let (larger, smaller) =
            if one.value.abs() >= other.value.abs() { (one, other) } else { (other, one) };
        larger.value += std::mem::take(&mut smaller.value);
        larger.variance += smaller.variance;
    }
}
