//! Checks source and binaries for what breaks or slows on Apple Silicon. It reads files, writes none,
//! runs on any system, and promises no stable API.
//!
//! ```
//! use cyclometer_audit::{Options, Rule, audit_text};
//!
//! let findings = audit_text("stack.c".as_ref(), "#define GUARD_SIZE (1 << 12)", &Options::default());
//! assert_eq!(findings[0].rule, Rule::GuardPage);
//! ```

pub mod advice;
mod allow;
mod binary;
mod build_file;
mod chip;
mod finding;
mod fix;
mod language;
pub mod mac;
mod platform;
mod rules;
mod source;
mod syntax;
mod tree;
mod walk;

pub use allow::UnknownRule;
pub use binary::{Binary, Dsym, Format};
pub use chip::Chip;
pub use finding::{Finding, Place, Rule};
pub use language::is_source_or_build_file;
pub use tree::{Audit, Options, audit, audit_text};
pub use walk::Skipped;
