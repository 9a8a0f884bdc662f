//! The keys seen so far, as a tree.

use jiter::Jiter;
use rustc_hash::FxHashMap;

use super::short;

pub const ROOT: usize = 0;
/// Each path repeats its parents' keys, so this bounds the memory that a line can take.
const MAX_PATH_BYTES: usize = 1024;

#[derive(Default)]
pub struct Node {
    pub path: String,
    pub field: Option<usize>,
    pub holds_value: bool,
    children: FxHashMap<Box<str>, usize>,
    usual_first: Guess,
    usual_next: Guess,
}

/// The key that came last time, as it was written from its `{` or `,` to its `:`.
///
/// A program writes its keys in one order, and comparing these bytes is much faster than
/// parsing them and looking them up.
#[derive(Default)]
struct Guess {
    node: usize,
    written: Vec<u8>,
}

pub struct Paths<'a> {
    pub nodes: Vec<Node>,
    fields: &'a [String],
}

impl<'a> Paths<'a> {
    pub fn new(fields: &'a [String]) -> Self {
        Self { nodes: vec![Node::default()], fields }
    }

    /// Takes the key after `previous` in `parent` off the text, and returns its node.
    ///
    /// At the object's end that is `ROOT`. None means that the text is invalid.
    #[inline]
    pub fn next_key(&mut self, text: &mut &[u8], parent: usize, previous: usize) -> Option<usize> {
        let guess = self.guess(parent, previous);
        if guess.node != ROOT
            && let Some((start, rest)) = text.split_at_checked(guess.written.len())
            && short::equal(start, &guess.written)
        {
            *text = rest;
            return Some(guess.node);
        }
        let mut json = Jiter::new(text);
        let key = if previous == ROOT { json.next_object() } else { json.next_key() }.ok()?;
        let node = key.map_or(ROOT, |key| self.look_up(parent, key));
        let written = text.split_off(..json.current_index())?;
        if node != ROOT {
            let guess = self.guess(parent, previous);
            guess.node = node;
            written.clone_into(&mut guess.written);
        }
        Some(node)
    }

    fn guess(&mut self, parent: usize, previous: usize) -> &mut Guess {
        match previous {
            ROOT => &mut self.nodes[parent].usual_first,
            _ => &mut self.nodes[previous].usual_next,
        }
    }

    fn look_up(&mut self, parent: usize, key: &str) -> usize {
        let (added, owner) = (self.nodes.len(), &mut self.nodes[parent]);
        if let Some(&known) = owner.children.get(key) {
            return known;
        }
        let path = if parent == ROOT { key.to_owned() } else { format!("{}.{key}", owner.path) };
        let path = if path.len() > MAX_PATH_BYTES { "…".to_owned() } else { path };
        owner.children.insert(key.into(), added);
        let field = self.fields.iter().position(|field| *field == path);
        self.nodes.push(Node { path, field, ..Node::default() });
        added
    }
}
