//! Reading below `HKEY_LOCAL_MACHINE`.

use std::ptr::{null, null_mut};

use windows_sys::Win32::Foundation::ERROR_NO_MORE_ITEMS;
use windows_sys::Win32::System::Registry::{
    HKEY, HKEY_LOCAL_MACHINE, KEY_READ, RRF_RT_REG_DWORD, RRF_RT_REG_QWORD, RegCloseKey, RegEnumKeyExW,
    RegGetValueW, RegOpenKeyExW,
};

use super::handle::{bytes_of, no_error, wide};
use crate::windows::Outcome;

pub(super) fn registry_keys(key: &str) -> Outcome<Vec<String>> {
    let mut handle = null_mut();
    // SAFETY: the name ends in a NUL, and the pointer is to a live handle.
    no_error(unsafe { RegOpenKeyExW(HKEY_LOCAL_MACHINE, wide(key).as_ptr(), 0, KEY_READ, &mut handle) })?;
    let names = (0..).map_while(|index| key_at(handle, index).transpose()).collect();
    // SAFETY: the handle is open, and is not used again.
    unsafe { RegCloseKey(handle) };
    names
}

fn key_at(parent: HKEY, index: u32) -> Outcome<Option<String>> {
    // A key's name has at most 255 characters.
    let mut name = [0_u16; 256];
    let (start, mut length) = (name.as_mut_ptr(), name.len() as u32);
    // SAFETY: `length` is the room in the buffer, and the other outputs are optional.
    match unsafe {
        RegEnumKeyExW(parent, index, start, &mut length, null(), null_mut(), null_mut(), null_mut())
    } {
        ERROR_NO_MORE_ITEMS => Ok(None),
        code => no_error(code).map(|()| Some(String::from_utf16_lossy(&name[..length as usize]))),
    }
}

pub(super) fn registry_number(key: &str, name: &str) -> Outcome<u64> {
    let (key, name, kinds) = (wide(key), wide(name), RRF_RT_REG_DWORD | RRF_RT_REG_QWORD);
    let (mut number, mut bytes) = (0_u64, bytes_of::<u64>());
    let start = (&raw mut number).cast();
    // SAFETY: the names end in a NUL, and `bytes` is the size of the number. A DWORD fills its low half.
    no_error(unsafe {
        RegGetValueW(HKEY_LOCAL_MACHINE, key.as_ptr(), name.as_ptr(), kinds, null_mut(), start, &mut bytes)
    })?;
    Ok(number)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::windows::Win32Error;

    #[test]
    fn keys_and_numbers_are_read_and_absence_is_told_apart() {
        let processors = r"HARDWARE\DESCRIPTION\System\CentralProcessor";
        let first = format!(r"{processors}\0");
        assert!(registry_keys(processors).unwrap().contains(&"0".to_owned()));
        assert!(registry_number(&first, "~MHz").is_ok());
        assert_eq!(registry_number(&first, "absent"), Err(Win32Error::FILE_NOT_FOUND));
        assert!(
            registry_number(&first, "Identifier").is_err_and(|error| error != Win32Error::FILE_NOT_FOUND)
        );
        assert_eq!(registry_keys(&format!(r"{first}\absent")), Err(Win32Error::FILE_NOT_FOUND));
    }
}
