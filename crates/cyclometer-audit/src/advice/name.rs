//! The words in a function's name, in any language's spelling.

/// Without the module that some folded stacks put first, and what linkers and profilers append.
pub(super) fn bare(function: &str) -> &str {
    let function =
        function.rsplit(['`', '!']).next().filter(|rest| rest.starts_with(is_in_word)).unwrap_or(function);
    let function = function.strip_prefix("DYLD-STUB$$").unwrap_or(function);
    ["$VARIANT", "@", "_[", "+0x", " (in "]
        .iter()
        .fold(function, |name, mark| name.split(mark).next().unwrap_or(name))
}

fn is_in_word(letter: char) -> bool {
    letter.is_alphanumeric() || letter == '_'
}

/// The words of a function's own name and of the type or module that holds it, in lower case.
pub(super) struct Words {
    owner: Vec<String>,
    own: Vec<String>,
}

impl Words {
    pub(super) fn of(function: &str) -> Self {
        let name = match bare(function) {
            // Objective-C's `-[Class selector:with:]`.
            method if method.starts_with(['-', '+']) => method.replace(':', "_"),
            name => name.replace("operator*", "multiply").replace("operator()", "{call}"),
        };
        let name = without_arguments(&name);
        // A closure, an outlined loop or a compiler's copy does the work of the function that it came from.
        let is_anonymous = |part: &str| {
            let stem = part.trim_start_matches('_').trim_end_matches(|letter: char| letter.is_ascii_digit());
            let is_hash = part.len() == 17
                && part.starts_with('h')
                && part[1..].bytes().all(|byte| byte.is_ascii_hexdigit());
            is_hash
                || [
                    "",
                    "func",
                    "constprop",
                    "isra",
                    "part",
                    "cold",
                    "llvm",
                    "omp_fn",
                    "omp_outlined",
                    "const",
                ]
                .contains(&stem)
        };
        let mut parts =
            name.rsplit([':', '.', ' ', '/']).filter(|part| !part.contains('{') && !is_anonymous(part));
        let own = parts.next().map(split).unwrap_or_default();
        Self { owner: parts.next().map(split).unwrap_or_default(), own }
    }

    /// The first of `wanted` that is in the function's own name.
    pub(super) fn own<'a>(&self, wanted: &'a str) -> Option<&'a str> {
        find(&self.own, wanted)
    }

    /// The same, or else in its owner's.
    pub(super) fn any<'a>(&self, wanted: &'a str) -> Option<&'a str> {
        self.own(wanted).or_else(|| find(&self.owner, wanted))
    }
}

/// A word also matches with a number after it, and as two neighbours run together: `matmul` is in `matMul2`.
fn find<'a>(words: &[String], wanted: &'a str) -> Option<&'a str> {
    wanted.split_whitespace().find(|wanted| {
        let is_word = |word: &String| {
            word.strip_prefix(*wanted).is_some_and(|rest| rest.bytes().all(|byte| byte.is_ascii_digit()))
        };
        words.iter().any(is_word)
            || words.windows(2).any(|pair| wanted.strip_prefix(&pair[0]) == Some(&pair[1]))
    })
}

/// Types of parameters and of generics say nothing of the work. Rust's `<Type as Trait>::f` and Go's `(*Type).f`
/// keep their type.
fn without_arguments(name: &str) -> String {
    let (mut kept, mut depth) = (String::new(), 0_usize);
    let name = name.replace(" as ", "<").replace("(*", ".");
    let name = match name.strip_prefix('<') {
        Some(rest) => {
            rest.split('<').next().unwrap_or(rest).to_owned()
                + rest.rfind(">::").map_or("", |at| &rest[at + 1..])
        }
        None => name,
    };
    for letter in name.chars() {
        match letter {
            '<' | '(' => depth += 1,
            '>' | ')' => depth = depth.saturating_sub(1),
            _ if depth == 0 => kept.push(letter),
            _ => {}
        }
    }
    kept
}

fn split(identifier: &str) -> Vec<String> {
    let letters: Vec<char> = identifier.chars().collect();
    let mut spaced = String::new();
    for (index, letter) in letters.iter().enumerate() {
        let follows_lower = index > 0 && !letters[index - 1].is_uppercase();
        if letter.is_uppercase()
            && (follows_lower || letters.get(index + 1).is_some_and(|next| next.is_lowercase()))
        {
            spaced.push(' ');
        }
        spaced.push(if letter.is_alphanumeric() { letter.to_ascii_lowercase() } else { ' ' });
    }
    spaced.split_whitespace().map(String::from).collect()
}
