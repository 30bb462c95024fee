//! Cuts an export into its rows, schemas and tables of contents, one small tree at a time.
//!
//! Damage costs the tree that it lies in: reading goes on with the next one.

use std::borrow::Cow;
use std::io::{self, BufRead, Read, Take};

use quick_xml::Reader;
use quick_xml::escape::unescape;
use quick_xml::events::attributes::Attributes;
use quick_xml::events::{BytesStart, Event};

/// Exports nest about ten deep. The limit keeps every walk of a tree, and its drop, shallow.
const DEEPEST_NESTING: usize = 32;
/// A row with the deepest stack, all in new frames, takes a few hundred KB.
const LARGEST_TREE_BYTES: u64 = 8 << 20;
/// quick-xml remembers every element that was never closed.
const MOST_UNCLOSED: usize = 1 << 20;

const TREES: [&str; 3] = ["row", "schema", "trace-toc"];

pub(super) struct Element {
    /// The name, then the attributes as they were written.
    tag: String,
    name_length: usize,
    pub(super) text: String,
    pub(super) children: Vec<Element>,
}

impl Element {
    fn new(start: &BytesStart<'_>) -> Self {
        let name_length = start.len() - start.attributes_raw().len();
        Self { tag: String::from(&**start), name_length, text: String::new(), children: Vec::new() }
    }

    pub(super) fn name(&self) -> &str {
        &self.tag[..self.name_length]
    }

    pub(super) fn attribute(&self, name: &str) -> Option<Cow<'_, str>> {
        let mut attributes = Attributes::new(&self.tag, self.name_length);
        attributes.with_checks(false);
        let value = attributes.map_while(Result::ok).find(|attribute| attribute.key.0 == name)?.value;
        Some(match unescape(&value) {
            Ok(Cow::Owned(unescaped)) => unescaped.into(),
            _ => value,
        })
    }

    /// About how long it was in the file.
    pub(super) fn length(&self) -> u64 {
        (self.tag.len() + self.text.len()) as u64 + self.children.iter().map(Self::length).sum::<u64>()
    }

    pub(super) fn children_named(&self, name: &'static str) -> impl Iterator<Item = &Self> {
        self.children.iter().filter(move |child| child.name() == name)
    }

    /// Follows the first child of each name.
    pub(super) fn at(&self, path: &[&'static str]) -> Option<&Self> {
        path.iter().try_fold(self, |element, name| element.children_named(name).next())
    }
}

pub(super) enum Piece {
    /// The start of a table, without its children.
    Node(Element),
    Tree(Element),
    /// What there is of a tree that did not close.
    Fragment(Element),
}

/// What a walk learnt of the file as a whole.
#[derive(Default)]
pub(super) struct Condition {
    pub(super) length: u64,
    pub(super) first_damage: Option<u64>,
    /// The last element to close was a document's root.
    pub(super) is_finished: bool,
    pub(super) read_error: Option<io::Error>,
}

struct Builder<F> {
    open: Vec<Element>,
    has_ended_tree: bool,
    condition: Condition,
    take: F,
}

pub(super) fn walk(input: &mut dyn BufRead, take: impl FnMut(Piece)) -> Condition {
    let mut builder =
        Builder { open: Vec::new(), has_ended_tree: false, condition: Condition::default(), take };
    let input = &mut input.take(LARGEST_TREE_BYTES);
    // quick-xml stops at its first error, so a new reader takes over after each.
    while builder.read_until_error(input) {
        match input.skip_until(b'>') {
            Ok(0) => break,
            Ok(skipped) => {
                builder.note_damage();
                builder.condition.length += skipped as u64;
            }
            Err(error) => builder.condition.read_error = Some(error),
        }
        if builder.condition.read_error.is_some() {
            break;
        }
    }
    if input.limit() == 0 {
        let problem = format!("no row ends within {} MiB", LARGEST_TREE_BYTES >> 20);
        builder.condition.read_error = Some(io::Error::other(problem));
    }
    builder.give_up_tree();
    builder.condition
}

impl<F: FnMut(Piece)> Builder<F> {
    /// Gives whether there may be more to read.
    fn read_until_error(&mut self, input: &mut Take<&mut dyn BufRead>) -> bool {
        let mut reader = Reader::from_reader(input);
        let config = reader.config_mut();
        (config.check_end_names, config.allow_unmatched_ends, config.allow_dangling_amp) =
            (false, true, true);
        let (origin, mut buffer) = (self.condition.length, Vec::new());
        let mut unclosed = 0_usize;
        while unclosed < MOST_UNCLOSED {
            buffer.clear();
            let event = reader.read_event_into(&mut buffer);
            self.condition.length = origin + reader.buffer_position();
            match &event {
                Ok(Event::Start(_)) => unclosed += 1,
                Ok(Event::End(_)) => unclosed = unclosed.saturating_sub(1),
                _ => {}
            }
            match event {
                Ok(Event::Start(start)) => self.open(&start),
                Ok(Event::Empty(start)) => {
                    self.open(&start);
                    self.close(start.name().0);
                }
                Ok(Event::End(end)) => self.close(end.name().0),
                Ok(Event::Text(text)) => self.add_text(&text),
                Ok(Event::CData(text)) => self.add_text(&text),
                Ok(Event::GeneralRef(entity)) => {
                    let written = format!("&{};", &*entity);
                    self.add_text(&unescape(&written).unwrap_or(Cow::Borrowed(&written)));
                }
                Ok(Event::Eof) => return false,
                Ok(_) => {}
                Err(quick_xml::Error::Io(error)) => {
                    self.condition.read_error = Some(io::Error::new(error.kind(), error.to_string()));
                    return false;
                }
                Err(_) => return true,
            }
            if std::mem::take(&mut self.has_ended_tree) {
                reader.get_mut().set_limit(LARGEST_TREE_BYTES);
            }
        }
        true
    }

    fn open(&mut self, start: &BytesStart<'_>) {
        let element = Element::new(start);
        let begins_tree = TREES.contains(&element.name());
        let begins_table = element.name() == "node";
        self.condition.is_finished = false;
        if self.open.len() == DEEPEST_NESTING || (!self.open.is_empty() && (begins_tree || begins_table)) {
            self.note_damage();
        }
        if begins_table {
            (self.take)(Piece::Node(element));
        } else if begins_tree || !self.open.is_empty() {
            self.open.push(element);
        } else if element.name() != "trace-query-result" {
            self.note_damage();
        }
    }

    fn close(&mut self, name: &str) {
        self.condition.is_finished = matches!(name, "trace-query-result" | "trace-toc");
        match self.open.pop_if(|innermost| innermost.name() == name) {
            Some(element) => match self.open.last_mut() {
                Some(parent) => parent.children.push(element),
                None => {
                    self.has_ended_tree = true;
                    (self.take)(Piece::Tree(element));
                }
            },
            None if self.open.is_empty() && matches!(name, "node" | "trace-query-result") => {}
            None => self.note_damage(),
        }
    }

    fn add_text(&mut self, text: &str) {
        if let Some(innermost) = self.open.last_mut() {
            innermost.text.push_str(text);
        }
    }

    fn note_damage(&mut self) {
        self.condition.first_damage.get_or_insert(self.condition.length);
        self.give_up_tree();
    }

    /// Later rows may refer to the elements that were whole, so those are still passed on.
    fn give_up_tree(&mut self) {
        let mut open = std::mem::take(&mut self.open).into_iter();
        if let Some(mut root) = open.next() {
            root.children.extend(open.flat_map(|unfinished| unfinished.children));
            (self.take)(Piece::Fragment(root));
        }
    }
}
