//! As much of seven languages as the rules need: tokens, brackets, functions and constants. Nothing
//! here fails, since code that does not parse must still be read as well as it can be.

mod code;
mod constant;
mod definition;
mod lexer;
mod outline;
mod topic;

pub(crate) use code::Code;
pub(crate) use constant::{Constant, constant_at};
pub(crate) use definition::{Definitions, Exported, assigned_name, name_given};
pub(crate) use lexer::{Comment, Kind, Token, lex};
pub(crate) use outline::Outline;
pub(crate) use topic::{Topics, words};
