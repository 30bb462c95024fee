//! Reading, compiling and installing tables: the published ones of the corpus, and synthetic ones.

#[path = "../corpus/mod.rs"]
mod corpus;
mod forms;
mod published;
mod topdown;
