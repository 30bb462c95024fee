//! What tells this machine from another of the same model.

/// It is for hashing, not for showing. Containers of one image share the id, and differ in the name.
#[cfg(unix)]
pub(crate) fn machine_identity() -> Vec<u8> {
    let mut identity = vec![0_u8; 256];
    // SAFETY: the call is given the buffer's length.
    unsafe { libc::gethostname(identity.as_mut_ptr().cast(), identity.len()) };
    identity.extend(std::fs::read("/etc/machine-id").unwrap_or_default());
    identity
}

#[cfg(not(unix))]
pub(crate) fn machine_identity() -> Vec<u8> {
    std::env::var_os("COMPUTERNAME").unwrap_or_default().into_encoded_bytes()
}
