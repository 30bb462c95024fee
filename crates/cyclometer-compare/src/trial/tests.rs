//! Error rates on seeded, synthetic noise.

use super::*;
use crate::{Criteria, Dice};

/// The factor by which the machine stretches a run, from its number.
type Noise = fn(&mut Dice, usize) -> f64;

fn uniform(dice: &mut Dice) -> f64 {
    (dice.below(1 << 30) as f64 + 0.5) / f64::from(1 << 30)
}

fn bell(dice: &mut Dice, _: usize) -> f64 {
    1.0 + 0.03 * (0..6).map(|_| uniform(dice) - 0.5).sum::<f64>()
}

fn heavy_tail(dice: &mut Dice, _: usize) -> f64 {
    1.0 + 0.01 / uniform(dice)
}

/// A neighbour that comes and goes, and preempts half of the runs while it is there.
fn hog(dice: &mut Dice, run: usize) -> f64 {
    bell(dice, run) * if run / 13 % 2 == 1 && dice.below(2) == 0 { 2.0 } else { 1.0 }
}

/// The machine slows throughout, and whoever goes second pays more besides.
fn drift(dice: &mut Dice, run: usize) -> f64 {
    bell(dice, run) * (1.0 + run as f64 * 0.002) * (1.0 + (run % 2) as f64 * 0.02)
}

const NOISES: [(&str, Noise); 4] = [("bell", bell), ("tail", heavy_tail), ("hog", hog), ("drift", drift)];

fn run(rule: Rule, dice: &mut Dice, noise: Noise, truth: f64, budget: usize) -> Trial {
    let mut trial = Trial::new(rule);
    while !trial.is_settled() && trial.pairs() < budget {
        let mut times = [1.0, 1.0 + truth];
        for (turn, side) in dice.order(2).into_iter().enumerate() {
            times[side] *= noise(dice, 2 * trial.pairs() + turn);
        }
        trial.push(times[0], times[1]);
    }
    trial
}

fn misses(trial: &Trial, truth: f64) -> bool {
    let (low, high) = trial.outcome().unwrap().bounds.unwrap();
    !(low.0..=high.0).contains(&truth)
}

/// The risk is large, so that a few hundred trials can tell a rule that keeps it from one that does not.
#[test]
fn intervals_cover_the_truth_wherever_sampling_stops() {
    let rule = Rule { margin: Fraction(0.0), limit: None, risk: 0.1 };
    for (name, noise) in NOISES {
        for truth in [0.0, 0.01] {
            let mut dice = Dice::seeded(7);
            let missed = (0..300).filter(|_| misses(&run(rule, &mut dice, noise, truth, 70), truth)).count();
            assert!((3..=36).contains(&missed), "{name} at {truth}: {missed} of 300");
        }
    }
}

#[test]
fn many_comparisons_share_one_risk() {
    let rule = Criteria { margin: Fraction(0.0), ..Criteria::default() }.rule("time", 40);
    let mut dice = Dice::seeded(8);
    let mut has_false_alarm = || (0..40).any(|_| misses(&run(rule, &mut dice, bell, 0.0, 20), 0.0));
    let spoiled = (0..60).filter(|_| has_false_alarm()).count();
    assert!(spoiled <= 2, "{spoiled} of 60");
}

#[test]
fn a_real_change_is_caught_and_never_in_the_wrong_direction() {
    let rule = Criteria::default().rule("time", 1);
    for (name, noise) in NOISES {
        for (truth, expected) in [(0.05, Verdict::Slower), (-0.05, Verdict::Faster)] {
            let mut dice = Dice::seeded(9);
            let mut verdict =
                || run(rule, &mut dice, noise, truth, 100).outcome().unwrap().verdict(rule.margin);
            let others: Vec<Verdict> = (0..50).map(|_| verdict()).filter(|got| *got != expected).collect();
            assert!(others.len() <= 1 && !others.iter().any(|got| got.has_moved()), "{name}: {others:?}");
        }
    }
}

#[test]
fn sampling_stops_early_only_when_the_verdict_and_the_gate_are_both_clear() {
    let pairs = |limit: Option<f64>, truth| {
        let rule = Rule { limit: limit.map(Fraction), ..Criteria::default().rule("time", 1) };
        run(rule, &mut Dice::seeded(10), bell, truth, 300).pairs()
    };
    assert_eq!([pairs(None, 0.5), pairs(Some(0.1), 0.5)], [EARLIEST_LOOK; 2]);
    assert_eq!([pairs(Some(0.5), 0.5), pairs(None, 0.01)], [300; 2]);
}

#[test]
fn too_few_pairs_give_no_interval_and_zeros_are_no_obstacle() {
    let outcome = |pairs, baseline, candidate| {
        let mut trial = Trial::new(Criteria::default().rule("time", 1));
        (0..pairs).for_each(|_| trial.push(baseline, candidate));
        (trial.is_too_short(), trial.outcome().unwrap().verdict(Fraction(0.01)))
    };
    assert_eq!(outcome(7, 1.0, 9.0), (true, Verdict::Inconclusive));
    assert_eq!(outcome(8, 0.0, 1.0), (false, Verdict::Slower));
    assert_eq!(outcome(8, 0.0, 0.0), (false, Verdict::Same));
}
