//! The keys seen so far, as a tree.

use rustc_hash::FxHashMap;

pub const ROOT: usize = 0;
/// Each path repeats its parents' keys, so this bounds the memory that a line can take.
const MAX_PATH_BYTES: usize = 1024;

#[derive(Default)]
pub struct Node {
    pub path: String,
    pub field: Option<usize>,
    pub holds_value: bool,
    /// The last text that had the key, counted from 1.
    pub seen_in: usize,
    key: Box<str>,
    children: FxHashMap<Box<str>, usize>,
    /// A program writes its keys in one order, so these guesses save nearly every look-up.
    usual_first: usize,
    usual_next: usize,
}

pub struct Paths<'a> {
    pub nodes: Vec<Node>,
    fields: &'a [String],
}

impl<'a> Paths<'a> {
    pub fn new(fields: &'a [String]) -> Self {
        Self { nodes: vec![Node::default()], fields }
    }

    /// Returns the node of `key`, which follows `previous` in `parent`, unless it is too long.
    #[inline]
    pub fn child(&mut self, parent: usize, previous: Option<usize>, key: &str) -> Option<usize> {
        let guess = previous.map_or(self.nodes[parent].usual_first, |at| self.nodes[at].usual_next);
        if guess != ROOT && *self.nodes[guess].key == *key {
            return Some(guess);
        }
        let found = self.look_up(parent, key)?;
        match previous {
            Some(at) => self.nodes[at].usual_next = found,
            None => self.nodes[parent].usual_first = found,
        }
        Some(found)
    }

    fn look_up(&mut self, parent: usize, key: &str) -> Option<usize> {
        let (added, owner) = (self.nodes.len(), &mut self.nodes[parent]);
        if let Some(&known) = owner.children.get(key) {
            return Some(known);
        }
        let path = if parent == ROOT { key.to_owned() } else { format!("{}.{key}", owner.path) };
        if path.len() > MAX_PATH_BYTES {
            return None;
        }
        owner.children.insert(key.into(), added);
        let field = self.fields.iter().position(|field| *field == path);
        self.nodes.push(Node { path, field, key: key.into(), ..Node::default() });
        Some(added)
    }
}
