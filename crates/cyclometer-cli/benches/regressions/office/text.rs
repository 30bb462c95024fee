//! A synthetic library in the office's own workspace.

pub fn slug(title: &str) -> String {
    let mut slug = String::with_capacity(title.len());
    for word in title.split(' ') {
        slug.push_str(word);
        slug.push('-');
    }
    slug
}
