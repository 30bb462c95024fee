//! The expression language of perf's metric tables (`tools/perf/util/expr.{l,y}` in Linux).
//!
//! ```text
//! choice  = binary ["if" binary "else" choice]
//! binary  = unary (operator unary)*            loosest first:  |   ^   &   < >   + -   * / %
//! unary   = "-" unary | "(" choice ")" | number | name | "#" name
//!         | (min | max | d_ratio) "(" choice "," choice ")"
//!         | (has_event | source_count | strcmp_cpuid_str) "(" name ")"
//! ```
//!
//! Constants fold as they are parsed, so nothing refers to the branch that a constant condition rules out.

use crate::Error;

/// Counts parentheses, signs, `else`s and references to other metrics together.
const DEEPEST: u32 = 100;
/// Intel's write out every metric that they build on, and reach about 100 KB.
const LONGEST_BYTES: usize = 1 << 20;

/// A node's place in its program.
pub(super) type NodeId = usize;

#[derive(Clone, Copy)]
pub(super) enum Node {
    Number(f64),
    /// The value with this index among the inputs.
    Input(usize),
    /// An operator, or `l` for min, `g` for max and `d` for d_ratio.
    Binary(u8, NodeId, NodeId),
    /// A condition, then the values for true and false.
    Choice(NodeId, NodeId, NodeId),
}

/// Nodes, each after those that it uses. NaN stands for what is undefined or unknown.
#[derive(Clone, Default)]
pub(super) struct Program(Vec<Node>);

impl Program {
    #[inline(never)]
    pub(super) fn add(&mut self, mut node: Node) -> NodeId {
        match node {
            Node::Binary(operator, left, right) => {
                if let (Node::Number(left), Node::Number(right)) = (self.0[left], self.0[right]) {
                    node = Node::Number(apply(operator, left, right));
                }
            }
            Node::Choice(condition, yes, no) => match self.0[condition] {
                Node::Number(0.0) => return no,
                Node::Number(truth) if !truth.is_nan() => return yes,
                _ => {}
            },
            _ => {}
        }
        self.0.push(node);
        self.0.len() - 1
    }

    /// Calls `found` with each input that the value of `root` depends on.
    pub(super) fn inputs_of(&self, root: NodeId, found: &mut dyn FnMut(usize)) {
        let mut is_used = vec![false; root + 1];
        is_used[root] = true;
        for id in (0..=root).rev() {
            match self.0[id] {
                _ if !is_used[id] => {}
                Node::Number(_) => {}
                Node::Input(index) => found(index),
                Node::Binary(_, left, right) => (is_used[left], is_used[right]) = (true, true),
                Node::Choice(a, b, c) => (is_used[a], is_used[b], is_used[c]) = (true, true, true),
            }
        }
    }

    pub(super) fn run(&self, root: NodeId, inputs: &[f64]) -> f64 {
        let mut values = vec![0.0_f64; root + 1];
        for id in 0..=root {
            values[id] = match self.0[id] {
                Node::Number(number) => number,
                Node::Input(index) => inputs[index],
                Node::Binary(operator, left, right) => apply(operator, values[left], values[right]),
                Node::Choice(condition, ..) if values[condition].is_nan() => f64::NAN,
                Node::Choice(condition, yes, no) => values[if values[condition] == 0.0 { no } else { yes }],
            };
        }
        values[root]
    }
}

fn apply(operator: u8, left: f64, right: f64) -> f64 {
    let truth = |holds: bool| f64::from(u8::from(holds));
    match operator {
        b'|' if left.abs() > 0.0 || right.abs() > 0.0 => 1.0,
        b'&' if left == 0.0 || right == 0.0 => 0.0,
        _ if left.is_nan() || right.is_nan() => f64::NAN,
        b'|' => 0.0,
        b'&' => 1.0,
        b'^' => truth((left == 0.0) != (right == 0.0)),
        b'<' => truth(left < right),
        b'>' => truth(left > right),
        b'+' => left + right,
        b'-' => left - right,
        b'*' => left * right,
        b'l' => left.min(right),
        b'g' => left.max(right),
        b'%' => left.trunc() % right.trunc(),
        b'd' if right == 0.0 => 0.0,
        _ if right == 0.0 => f64::NAN,
        _ => left / right,
    }
}

/// Gives meaning to the names in an expression. They come unescaped, and with `/` for `@`.
pub(super) trait Context {
    fn program(&mut self) -> &mut Program;

    /// Whether `name` means anything, which tells a dash within it from a subtraction.
    fn knows(&mut self, name: &str) -> bool;

    /// The value of `name`, or of `function(name)` unless that is empty. `depth` is for [`parse`].
    fn value(&mut self, function: &str, name: &str, depth: u32) -> Result<NodeId, Error>;
}

/// Adds the expression of the metric `name` to the context's program.
pub(super) fn parse(name: &str, text: &str, context: &mut dyn Context, depth: u32) -> Result<NodeId, Error> {
    if text.len() > LONGEST_BYTES {
        return Err(Error::metric(name, format!("its formula is longer than {} MiB", LONGEST_BYTES >> 20)));
    }
    let mut parser = Parser { name, text, rest: text.trim_ascii_start(), context, depth };
    let root = parser.choice()?;
    if parser.rest.is_empty() { Ok(root) } else { Err(parser.error("expected an operator")) }
}

struct Parser<'a> {
    name: &'a str,
    text: &'a str,
    /// It never starts with a space.
    rest: &'a str,
    context: &'a mut dyn Context,
    depth: u32,
}

impl Parser<'_> {
    fn choice(&mut self) -> Result<NodeId, Error> {
        self.depth += 1;
        let mut value = self.binary(0)?;
        if self.eat("if") {
            let condition = self.binary(0)?;
            self.expect("else")?;
            let otherwise = self.choice()?;
            value = self.add(Node::Choice(condition, value, otherwise));
        }
        self.depth -= 1;
        Ok(value)
    }

    /// Takes the operators that bind more tightly than `level`.
    fn binary(&mut self, level: u8) -> Result<NodeId, Error> {
        let mut left = self.unary()?;
        loop {
            let operator = self.rest.bytes().next().unwrap_or(0);
            let own = match operator {
                b'|' => 1,
                b'^' => 2,
                b'&' => 3,
                b'<' | b'>' => 4,
                b'+' | b'-' => 5,
                b'*' | b'/' | b'%' => 6,
                _ => 0,
            };
            if own <= level {
                return Ok(left);
            }
            self.advance(1);
            let right = self.nested(own)?;
            left = self.add(Node::Binary(operator, left, right));
        }
    }

    fn nested(&mut self, level: u8) -> Result<NodeId, Error> {
        self.depth += 1;
        let value = self.binary(level);
        self.depth -= 1;
        value
    }

    fn unary(&mut self) -> Result<NodeId, Error> {
        if self.depth > DEEPEST {
            return Err(self.error("it is nested too deeply"));
        }
        if self.eat("-") {
            let (zero, value) = (self.add(Node::Number(0.0)), self.nested(u8::MAX)?);
            return Ok(self.add(Node::Binary(b'-', zero, value)));
        }
        let value = if self.eat("(") {
            self.choice()?
        } else if let Some(number) = self.number() {
            return Ok(self.add(Node::Number(number)));
        } else {
            let start = self.rest;
            let name = self.name()?;
            if !self.eat("(") {
                return self.context.value("", &name, self.depth);
            }
            let function = name.to_ascii_lowercase();
            let operator = match function.as_str() {
                "min" => b'l',
                "max" => b'g',
                "d_ratio" => b'd',
                "has_event" | "source_count" | "strcmp_cpuid_str" => 0,
                _ => {
                    self.rest = start;
                    return Err(self.error(
                        "expected one of min, max, d_ratio, has_event, source_count and strcmp_cpuid_str",
                    ));
                }
            };
            if operator == 0 {
                let argument = self.word(usize::MAX)?;
                self.context.value(&function, &argument, self.depth)?
            } else {
                let left = self.choice()?;
                self.expect(",")?;
                let right = self.choice()?;
                self.add(Node::Binary(operator, left, right))
            }
        };
        self.expect(")").map(|()| value)
    }

    fn number(&mut self) -> Option<f64> {
        let (bytes, mut end) = (self.rest.as_bytes(), 0);
        while let Some(&byte) = bytes.get(end) {
            let is_exponent_sign = matches!(byte, b'+' | b'-') && end > 0 && bytes[end - 1] | 0x20 == b'e';
            if !is_in_name(byte) && !is_exponent_sign {
                break;
            }
            end += 1;
        }
        // Rust would read `inf` and `nan` too.
        let number = self.rest[..end].parse().ok().filter(|_| !bytes[0].is_ascii_alphabetic())?;
        self.advance(end);
        Some(number)
    }

    /// The longest run of words with dashes between them that is a known name. If none is, all of
    /// them, so that the error is about what was meant.
    fn name(&mut self) -> Result<String, Error> {
        /// No event or metric has more, and each guess costs a look-up.
        const MOST_DASHES: usize = 6;
        let start = self.rest;
        let whole = self.word(MOST_DASHES)?;
        let (mut dashes, after_whole) = (MOST_DASHES, self.rest);
        self.rest = start;
        if self.word(0)? != whole {
            loop {
                self.rest = start;
                let name = self.word(dashes)?;
                if self.context.knows(&name) {
                    return Ok(name);
                }
                let Some(fewer) = dashes.checked_sub(1) else { break };
                dashes = fewer;
            }
        }
        self.rest = after_whole;
        Ok(whole)
    }

    /// Takes in up to `dashes` dashes that are neither escaped nor between two `@`.
    #[inline(never)]
    fn word(&mut self, mut dashes: usize) -> Result<String, Error> {
        let (bytes, mut end) = (self.rest.as_bytes(), 0);
        let (mut word, mut is_in_terms) = (String::new(), false);
        while let Some(&byte) = bytes.get(end) {
            let next = bytes.get(end + 1).copied().unwrap_or(0);
            let letter = match byte {
                b'\\' if b"-,=".contains(&next) => {
                    end += 1;
                    next
                }
                b'@' => {
                    is_in_terms = !is_in_terms;
                    b'/'
                }
                b'-' | b',' | b'=' if is_in_terms => byte,
                b'-' if dashes > 0 && end > 0 && next.is_ascii_alphabetic() => {
                    dashes -= 1;
                    byte
                }
                // What follows is a modifier or a tracepoint, and neither has a dash.
                b':' => {
                    dashes = 0;
                    byte
                }
                _ if is_in_name(byte) || (byte == b'#' && end == 0) => byte,
                _ => break,
            };
            word.push(char::from(letter));
            end += 1;
        }
        self.advance(end);
        if end == 0 { Err(self.error("expected a number, a name or `(`")) } else { Ok(word) }
    }

    fn add(&mut self, node: Node) -> NodeId {
        self.context.program().add(node)
    }

    #[inline(never)]
    fn advance(&mut self, bytes: usize) {
        self.rest = self.rest[bytes..].trim_ascii_start();
    }

    #[inline(never)]
    fn eat(&mut self, token: &str) -> bool {
        let Some((front, after)) = self.rest.split_at_checked(token.len()) else { return false };
        let runs_on = token.len() > 1 && after.bytes().next().is_some_and(is_in_name);
        let is_there = front.eq_ignore_ascii_case(token) && !runs_on;
        if is_there {
            self.advance(token.len());
        }
        is_there
    }

    #[inline(never)]
    fn expect(&mut self, token: &str) -> Result<(), Error> {
        if self.eat(token) { Ok(()) } else { Err(self.error(&format!("expected `{token}`"))) }
    }

    /// All that was parsed is ASCII, so bytes are columns.
    #[cold]
    fn error(&self, problem: &str) -> Error {
        let column = self.text.len() - self.rest.len() + 1;
        Error::metric(self.name, format!("{problem} at column {column} of its formula"))
    }
}

fn is_in_name(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || b"_.:?".contains(&byte)
}
