//! The `.reg` file that registers events.

use std::fmt::Write;

use super::{Architecture, ROOT, inexpressible, restrictions, second_register};
use crate::Reason;
use crate::table::Model;

/// Events between samples, until a profiler chooses. Microsoft's examples use it.
const INTERVAL: u64 = 0x1_0000;

/// Registers each `(label, config, config1)` that needs it; a comment says why another does not, or
/// cannot be. Fails if there is nothing to register.
pub(crate) fn script(model: &Model, events: &[(&str, u64, u64)]) -> Result<String, Reason> {
    let architecture = Architecture::of(model)?;
    let group = match model {
        Model::X86 { vendor, family, model, .. } => format!("cyclometer-{vendor}-{family}-{model:X}"),
        _ => "cyclometer-arm".to_owned(),
    };
    let group = format!(r"HKEY_LOCAL_MACHINE\{ROOT}\{group}");
    let mut text = format!(
        "Windows Registry Editor Version 5.00\n\
         ; Save this as events.reg, run `reg import events.reg` as an administrator, and restart Windows.\n\
         ; To undo it: reg delete {group}\n\n"
    );
    let identity = [vec![("Architecture", architecture as u64)], restrictions(model)].concat();
    write_key(&mut text, &group, &identity);
    let (mut registered, mut obstacle) = (Vec::new(), None);
    for &(label, config, config1) in events {
        // A line break in a name would end the comment.
        let label = label.replace(|letter: char| !letter.is_ascii_graphic(), "?");
        let values = match architecture.built_in(config).first() {
            _ if config1 != 0 => Err(second_register()),
            Some(source) => Err(inexpressible(format!("Windows has it built in, as {source}"))),
            None => architecture.values(config),
        };
        match values {
            Ok(_) if registered.contains(&config) => {}
            Ok(values) => {
                registered.push(config);
                let _ = writeln!(text, "\n; {label}");
                // Windows reads the registry as it starts, so a name must never change its meaning.
                let key = format!(r"{group}\cyclometer_r{config:x}");
                write_key(&mut text, &key, &[values, vec![("Interval", INTERVAL)]].concat());
            }
            Err(reason) => {
                let _ = writeln!(text, "\n; {label}: {}", reason.text());
                obstacle.get_or_insert(reason.preceded_by(&label));
            }
        }
    }
    if registered.is_empty() {
        return Err(obstacle.unwrap_or_else(|| inexpressible("none of the events needs a registration")));
    }
    Ok(text)
}

fn write_key(text: &mut String, key: &str, values: &[(&str, u64)]) {
    let _ = writeln!(text, "[{key}]");
    for (name, number) in values {
        let _ = writeln!(text, "\"{name}\"=dword:{number:08x}");
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn script_for(id: &str, events: &[(&str, u64, u64)]) -> Result<String, String> {
        script(&id.parse().unwrap(), events).map_err(|reason| reason.text().to_owned())
    }

    #[test]
    fn an_intel_event_is_registered_for_its_model_alone() {
        let events = [("stalls\n[x]", 0x0484_04a3, 0), ("again", 0x0484_04a3, 0), ("offcore", 0x1b7, 1)];
        let text = script_for("GenuineIntel-6-55-4", &events).unwrap();
        let expected = r#"
[GROUP]
"Architecture"=dword:00000002
"Family"=dword:00000006
"Model"=dword:00000055

; stalls?[x]
[GROUP\cyclometer_r48404a3]
"Event"=dword:000000a3
"Unit"=dword:00000004
"CMask"=dword:00000004
"CMaskInvert"=dword:00000001
"EdgeDetect"=dword:00000001
"Interval"=dword:00010000

; offcore: it needs a second register, which a profile source of Windows cannot set
"#;
        let group = r"HKEY_LOCAL_MACHINE\SYSTEM\CurrentControlSet\Control\WMI\ProfileSource\cyclometer-GenuineIntel-6-55";
        assert!(text.starts_with("Windows Registry Editor Version 5.00\n"));
        assert!(text.ends_with(&expected.replace("GROUP", group)), "{text}");
    }

    #[test]
    fn an_arm_event_has_a_code_of_sixteen_bits_and_no_mask() {
        let text = script_for("0x410fd0c0", &[("sample_pop", 0x4000, 0)]).unwrap();
        assert!(
            text.contains("\"Architecture\"=dword:00000000\n\n")
                && text.contains("\"Event\"=dword:00004000\n\"Int")
        );
    }

    #[test]
    fn what_windows_cannot_or_need_not_register_is_refused() {
        let refusal = |id, config| script_for(id, &[("e", config, 0)]).unwrap_err();
        assert!(refusal("AuthenticAMD-25-61", 0x1_0000_1ea0).ends_with("no room for the bits 0x100000000"));
        assert!(refusal("GenuineIntel-6-8F", 0x400).contains("fixed counter"));
        assert!(refusal("GenuineIntel-6-8F", 0xc0).contains("built in"));
        assert!(refusal("0x489-0x7-0x0", 1).contains("only on Intel, AMD and Arm"));
    }
}
