use super::*;
use crate::Modes;

fn parse(list: &str) -> Result<Vec<Event>, Error> {
    let mut events = Vec::new();
    parse_into(list, &mut events).map(|()| events)
}

fn selector(text: &str) -> Selector {
    parse(text).unwrap().remove(0).selector
}

#[test]
fn every_form_is_recognised() {
    assert_eq!(selector("CS"), Selector::Portable(Portable::ContextSwitches));
    assert_eq!(selector("branch-misses"), Selector::Portable(Portable::BranchMisses));
    assert!(matches!(selector("LLC-load-misses:u"), Selector::Cache(_)));
    assert_eq!(selector("r1a8"), Selector::Raw(0x1a8));
    assert_eq!(selector("inst_retired.any:upp"), Selector::Native("inst_retired.any".into()));
    assert_eq!(selector("ibs_op//"), Selector::Pmu { pmu: "ibs_op".into(), terms: vec![] });
    assert_eq!(
        selector("sched:sched_*:k"),
        Selector::Tracepoint { system: "sched".into(), name: "sched_*".into() }
    );
    assert_eq!(
        selector("mem:0x1000/8:w:u"),
        Selector::Breakpoint(Breakpoint { address: 0x1000, length: Some(8), access: Access::Write })
    );
    assert_eq!(
        selector("mem:4096:u"),
        Selector::Breakpoint(Breakpoint { address: 0x1000, length: None, access: Access::ReadWrite })
    );
}

#[test]
fn libpfm4_s_names_are_told_from_tracepoints_and_modifiers() {
    let cases = [
        ("skl::UOPS_ISSUED", "skl::UOPS_ISSUED", None),
        ("UOPS_ISSUED:ANY:c=1:i:u", "UOPS_ISSUED:ANY:c=1:i", Some(Modes::User)),
        ("skl::UOPS_ISSUED:k=1:ANY", "skl::UOPS_ISSUED:ANY", Some(Modes::Kernel)),
        ("UOPS_ISSUED:c=1", "UOPS_ISSUED:c=1", None),
        ("UOPS_ISSUED:u:k", "UOPS_ISSUED", Some(Modes::All)),
    ];
    for (text, name, modes) in cases {
        let event = parse(text).unwrap().remove(0);
        assert_eq!((event.selector, event.modifiers.modes()), (Selector::Native(name.into()), modes));
    }
}

#[test]
fn every_kind_of_event_takes_the_universal_terms() {
    for bare in ["cs", "LLC-loads", "R1A8", "sched:sched_switch", "mem:0x10", "mem:0x10/8:w"] {
        let text = format!("{bare}/NAME=a:b,period=7,percore,call-graph=no/u");
        let event = parse(&text).unwrap().remove(0);
        assert_eq!((event.label.as_str(), &event.selector), ("a:b", &selector(bare)));
        let Modifiers { period, ignored_term, user, .. } = event.modifiers;
        assert_eq!((period, ignored_term, user), (Some(7), Some("call-graph"), true));
    }
}

#[test]
fn commas_inside_terms_and_groups_do_not_split_the_list() {
    let events =
        parse("cpu/event=0xa8,umask=1,inv/u, {cycles,cpu/x/,cs:k}:u ,cpu/event=1,name='a,b'/").unwrap();
    let labels: Vec<_> = events.iter().map(|event| event.label.as_str()).collect();
    assert_eq!(labels, ["cpu/event=0xa8,umask=1,inv/u", "cycles:u", "cpu/x/u", "cs:ku", "a,b"]);
    let modes: Vec<_> = events.iter().map(|event| event.modifiers.modes()).collect();
    assert_eq!(modes, [Some(Modes::User), Some(Modes::User), Some(Modes::User), Some(Modes::All), None]);
    assert!(events[1].group.is_some() && events[1].group == events[3].group);
    assert_eq!((events[0].group, events[4].group), (None, None));
}

#[test]
fn bad_syntax_gets_its_column() {
    let cases = [
        ("", 1),
        ("cycles,", 8),
        ("cycles,,cs", 8),
        ("{cycles,cs", 11),
        ("{cycles,{cs}}", 9),
        ("cycles}", 7),
        ("cycles:uz", 9),
        ("cpu/event=1/R", 13),
        ("cycles:", 8),
        ("cpu/event=0xzz/", 11),
        ("cpu/event=1", 12),
        ("é,cpu/=1/", 7),
        ("r11111111111111111", 1),
        ("skl::", 6),
        ("a:b1/umask=1/", 6),
        ("cs/period/", 4),
        ("cs/no-inherit/", 4),
        ("mem:zz", 5),
        ("mem:0x10:rx", 10),
    ];
    for (list, expected) in cases {
        match parse(list) {
            Err(Error::Syntax { column, .. }) => assert_eq!(column, expected, "{list}"),
            other => panic!("{list}: {other:?}"),
        }
    }
}

#[test]
fn any_short_input_gives_events_or_one_line() {
    let pieces = ["{", "}", ",", ":", "/", "=", "'", "mem", "r1", "u", "é", "0x", " ", "\n", "name"];
    for mut code in 0..pieces.len().pow(4) {
        let mut list = String::new();
        for _ in 0..4 {
            list += pieces[code % pieces.len()];
            code /= pieces.len();
        }
        match parse(&list) {
            Ok(events) => assert!(!events.is_empty(), "{list:?}"),
            Err(error) => assert!(!error.to_string().contains('\n'), "{list:?}"),
        }
    }
}

#[test]
fn a_mutation_gives_events_that_stand_alone_or_a_column_within_it() {
    let list =
        "{cycles,cpu/event=0xa8,inv/,cs:k}:u,LLC-loads:pp,r1a8,mem:0x10/8:w,sched:sched_*,skl::A:B:c=1";
    let mut parsed = 0;
    for bytes in cyclometer_testkit::mutations("events", list.as_bytes(), 5000) {
        let text = String::from_utf8_lossy(&bytes);
        match parse(&text) {
            Ok(events) => {
                for event in events.iter().filter(|event| event.group.is_none()) {
                    let alone = parse(&event.label).unwrap().remove(0);
                    assert_eq!(
                        (&alone.selector, alone.modifiers),
                        (&event.selector, event.modifiers),
                        "{text}"
                    );
                }
                parsed += 1;
            }
            Err(Error::Syntax { column, .. }) => assert!(column <= text.chars().count() + 1, "{text}"),
            Err(other) => panic!("{text}: {other}"),
        }
    }
    assert!(parsed > 0);
}

#[test]
fn limits_are_named() {
    let refusal = |list: String| parse(&list).unwrap_err().to_string();
    assert!(refusal("cs,".repeat(50_000) + "cs").ends_with("…\": the list is longer than 128 KiB"));
    assert!(refusal("cs,".repeat(4096) + "cs").ends_with("more than 4096 events"));
    assert!(refusal(format!("{{cs,cs}}:{}", "u".repeat(33))).ends_with("too many modifiers"));
}
