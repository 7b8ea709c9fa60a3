//! The tree of a session's entries, and the branch of it that is live.

use foldhash::{HashMap, HashSet};
use serde::Deserialize;

use super::entry::{EntryRole, hash};
use super::wire::ClaudeLine;
use crate::json::lenient::{Raw, Shape};
use crate::model::{Diagnostics, ProblemKind};

/// A hashed uuid, in halves so that millions of them pack tightly in a map.
type UuidKey = [u32; 2];

fn key(uuid: Raw) -> Option<UuidKey> {
    let uuid = uuid.str().filter(|uuid| !uuid.is_empty())?;
    Some(split_hash(hash(&uuid)))
}

fn split_hash(hash: u64) -> UuidKey {
    [hash as u32, (hash >> 32) as u32]
}

/// One chained line.
#[derive(Debug)]
pub struct TreeNode {
    pub role: EntryRole,
    pub line: usize,
    /// The index of the line's entry, if the line has content.
    pub entry: Option<usize>,
    /// Whether the client has written the line again after a trim.
    pub is_copy: bool,
    reply: Option<u64>,
    parent: Option<UuidKey>,
}

/// What a compaction's boundary says.
#[derive(Debug, Default)]
struct Boundary {
    /// The messages that are sent again after the compaction, as newer versions list them.
    preserved: Vec<UuidKey>,
    /// The first and the last of those messages, as older versions give them.
    segment: Option<(UuidKey, UuidKey)>,
    /// "Summarize from here": the preserved messages come before the summary.
    keeps_start: bool,
    /// The line after which the preserved messages are sent.
    anchor: Option<UuidKey>,
    /// The size of the context, if the client compacted it by itself.
    automatic_at: Option<u64>,
}

/// A compaction's preserved messages, as nodes.
pub struct Preserved {
    pub nodes: Vec<usize>,
    pub before_summary: bool,
}

/// The newest `last-prompt` line.
struct LeafPointer {
    leaf: Option<UuidKey>,
    /// For an explicit pointer, how many nodes there were when it was written.
    exact_at: Option<usize>,
}

/// The chained lines of a file. Nodes are numbered in file order.
#[derive(Default)]
pub struct EntryTree {
    pub nodes: Vec<TreeNode>,
    by_key: HashMap<UuidKey, u32>,
    boundaries: HashMap<usize, Boundary>,
    pointer: Option<LeafPointer>,
    /// Replies that the client took back, and does not send.
    retracted: HashSet<usize>,
}

impl EntryTree {
    /// Adds a line. A repeated uuid replaces the earlier line, whose entry is returned.
    pub fn add(
        &mut self,
        line: &ClaudeLine,
        number: usize,
        role: EntryRole,
        entry: Option<usize>,
        reply: Option<u64>,
    ) -> Option<usize> {
        let own = key(line.uuid);
        let parent = if role == EntryRole::Boundary { key(line.logical_parent_uuid) } else { key(line.parent_uuid) };
        if role == EntryRole::Progress
            && let Some(run) = parent.and_then(|parent| self.find(parent)).filter(|&run| self.nodes[run].role == role)
        {
            // A run of progress records is one node.
            self.by_key.extend(own.map(|own| (own, run as u32)));
            return None;
        }
        let node = TreeNode { role, line: number, entry, is_copy: line.is_copy(), reply, parent };
        let (index, replaced) = match own.and_then(|own| self.find(own)) {
            Some(index) => (index, std::mem::replace(&mut self.nodes[index], node).entry),
            None => {
                self.by_key.extend(own.map(|own| (own, self.nodes.len() as u32)));
                self.nodes.push(node);
                (self.nodes.len() - 1, None)
            }
        };
        if line.retracted_message_uuids.is_present() {
            let named: Vec<Raw> = line.retracted_message_uuids.parse();
            let retracted: Vec<usize> = named.into_iter().filter_map(|uuid| self.find(key(uuid)?)).collect();
            self.retracted.extend(retracted);
        }
        if role == EntryRole::Boundary {
            self.boundaries.insert(index, Boundary::read(line));
        }
        replaced
    }

    /// Takes a `last-prompt` line, which says where the client will resume.
    pub fn set_leaf_pointer(&mut self, line: &ClaudeLine) {
        let exact_at = line.explicit.is_true().then_some(self.nodes.len());
        self.pointer = Some(LeafPointer { leaf: key(line.leaf_uuid), exact_at });
    }

    /// The node of a message, and then the nodes that hang on it without being messages themselves: its attachments, and
    /// the text of a skill. Empty if the log does not have the message.
    pub fn with_hidden_followers(&self, uuid: &str, is_message: impl Fn(usize) -> bool) -> Vec<usize> {
        let mut chain = Vec::from_iter(self.find(split_hash(hash(uuid))));
        let Some(&first) = chain.first() else { return chain };
        for (index, node) in self.nodes.iter().enumerate().skip(first + 1) {
            let is_hidden = matches!(node.role, EntryRole::OtherUserContent | EntryRole::Link | EntryRole::Progress);
            if is_hidden
                && !is_message(index)
                && node.parent.and_then(|parent| self.find(parent)) == chain.last().copied()
            {
                chain.push(index);
            }
        }
        chain
    }

    pub fn node_of(&self, uuid: &str) -> Option<usize> {
        self.find(split_hash(hash(uuid)))
    }

    /// Gives a node a further uuid, by which a line that is added can name it as its parent.
    pub fn alias(&mut self, node: usize, uuid: &str) {
        self.by_key.insert(split_hash(hash(uuid)), node as u32);
    }

    /// The size at which the client last compacted by itself.
    pub fn auto_compacted_at(&self) -> Option<u64> {
        self.boundaries
            .iter()
            .filter_map(|(node, boundary)| Some((node, boundary.automatic_at?)))
            .max()
            .map(|(_, at)| at)
    }

    /// For the last message that each compaction kept, that compaction's summary. New work may hang on either.
    fn summaries_by_tail(&self) -> HashMap<usize, usize> {
        let mut summaries = HashMap::default();
        for (&node, boundary) in self.boundaries.iter().filter(|(_, boundary)| !boundary.keeps_start) {
            let tail = boundary.preserved.last().copied().or(boundary.segment.map(|(_, tail)| tail));
            if let Some(tail) = tail.and_then(|tail| self.find(tail)).filter(|&tail| tail < node)
                && let Some(summary) = boundary.anchor.and_then(|anchor| self.find(anchor)).filter(|&at| at > node)
            {
                let newest = summaries.entry(tail).or_insert(summary);
                *newest = summary.max(*newest);
            }
        }
        summaries
    }

    pub fn contains(&self, uuid_hash: u64) -> bool {
        self.by_key.contains_key(&split_hash(uuid_hash))
    }

    /// About how much memory the tree holds.
    pub fn bytes(&self) -> u64 {
        (self.nodes.len() * size_of::<TreeNode>() + self.by_key.len() * 2 * size_of::<(UuidKey, u32)>()) as u64
    }

    fn find(&self, key: UuidKey) -> Option<usize> {
        self.by_key.get(&key).map(|&index| index as usize)
    }
}

impl Boundary {
    fn read(line: &ClaudeLine) -> Self {
        #[derive(Default, Deserialize)]
        #[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
        struct CompactMetadata<'a> {
            preserved_messages: Shape<'a, PreservedUuids<'a>>,
            preserved_segment: Shape<'a, PreservedUuids<'a>>,
            trigger: Raw<'a>,
            pre_tokens: Raw<'a>,
        }
        #[derive(Default, Deserialize)]
        #[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
        struct PreservedUuids<'a> {
            anchor_uuid: Raw<'a>,
            head_uuid: Raw<'a>,
            tail_uuid: Raw<'a>,
            uuids: Raw<'a>,
        }
        let metadata: CompactMetadata = line.compact_metadata.parse();
        let listed = metadata.preserved_messages.object();
        let segment = metadata.preserved_segment.object();
        let anchor = listed.into_iter().chain(segment).find_map(|kept| key(kept.anchor_uuid));
        let uuids: Vec<Raw> = listed.map(|kept| kept.uuids.parse()).unwrap_or_default();
        Self {
            preserved: uuids.into_iter().filter_map(key).collect(),
            segment: segment.and_then(|kept| key(kept.head_uuid).zip(key(kept.tail_uuid))),
            keeps_start: anchor.is_some() && anchor == key(line.uuid),
            anchor,
            automatic_at: Some(metadata.pre_tokens.count())
                .filter(|&tokens| tokens > 0 && metadata.trigger.text() == "auto"),
        }
    }
}

/// What becomes of a node whose parent is not in the file.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum MissingParent {
    /// The node written before it stands in. In a main thread, only a rewind to the start makes a second root.
    UsePreviousNode,
    /// It is a root, as the first node of each subagent is.
    StartNewTree,
}

/// A tree whose parents are resolved from uuids to node indexes.
pub struct LinkedTree<'a> {
    pub tree: &'a EntryTree,
    parents: Vec<Option<usize>>,
    /// For each node, whether the node before it stands in for its missing parent.
    bridged: Vec<bool>,
    /// Pairs of parent and child, sorted. A boundary is not listed as a child, since its parent is only a logical one.
    edges: Vec<(usize, usize)>,
    /// For each node, whether anything but progress descends from it.
    continued: Vec<bool>,
}

impl<'a> LinkedTree<'a> {
    pub fn new(tree: &'a EntryTree, missing_parent: MissingParent) -> Self {
        let mut parents = Vec::with_capacity(tree.nodes.len());
        let mut bridged = Vec::with_capacity(tree.nodes.len());
        let summaries_by_tail = tree.summaries_by_tail();
        for (index, node) in tree.nodes.iter().enumerate() {
            let named = node.parent.and_then(|parent| tree.find(parent));
            let summary = named.and_then(|named| summaries_by_tail.get(&named)).filter(|&&summary| summary < index);
            let parent = summary.copied().or(named);
            let needs_parent = node.parent.is_some()
                || matches!(node.role, EntryRole::Reply | EntryRole::Results | EntryRole::Boundary);
            let is_bridged =
                missing_parent == MissingParent::UsePreviousNode && needs_parent && parent.is_none() && index > 0;
            parents.push(if is_bridged { Some(index - 1) } else { parent });
            bridged.push(is_bridged);
        }
        let children = parents.iter().enumerate().filter(|&(child, _)| tree.nodes[child].role != EntryRole::Boundary);
        let mut edges: Vec<_> = children.filter_map(|(child, parent)| Some(((*parent)?, child))).collect();
        edges.sort_unstable();
        let mut continued = vec![false; parents.len()];
        for &(parent, _) in edges.iter().filter(|&&(_, child)| tree.nodes[child].role != EntryRole::Progress) {
            let mut next = Some(parent);
            while let Some(node) = next.filter(|&node| !continued[node]) {
                continued[node] = true;
                next = if tree.nodes[node].role == EntryRole::Progress { parents[node] } else { None };
            }
        }
        Self { tree, parents, bridged, edges, continued }
    }

    fn children(&self, parent: usize) -> impl Iterator<Item = usize> {
        let start = self.edges.partition_point(|edge| edge.0 < parent);
        self.edges[start..].iter().take_while(move |edge| edge.0 == parent).map(|edge| edge.1)
    }

    fn is_leaf(&self, node: usize) -> bool {
        !self.continued[node] && self.tree.nodes[node].role != EntryRole::Progress
    }

    pub fn roots(&self) -> impl Iterator<Item = usize> {
        (0..self.parents.len()).filter(|&node| self.parents[node].is_none())
    }

    /// A node and what descends from it, in no order.
    pub fn subtree(&self, root: usize) -> Vec<usize> {
        let mut found = vec![root];
        let mut next = 0;
        while let Some(&node) = found.get(next) {
            found.extend(self.children(node).filter(|&child| child != root));
            next += 1;
        }
        found
    }

    /// The leaf below `root` that was written last, and before the node `before`.
    fn newest_leaf(&self, root: usize, before: usize) -> usize {
        self.subtree(root).into_iter().filter(|&node| node < before && self.is_leaf(node)).max().unwrap_or(root)
    }

    /// The node from which the client resumes. An explicit pointer counts as it is, unless lines were written after it.
    /// Any other pointer only picks the branch, and only if no compaction followed it.
    fn leaf(&self) -> Option<usize> {
        let count = self.parents.len();
        let pointed = self.tree.pointer.as_ref().and_then(|pointer| self.tree.find(pointer.leaf?));
        if let Some(pointer) = self.tree.pointer.as_ref().filter(|pointer| pointer.exact_at == Some(count))
            && (pointed.is_some() || pointer.leaf.is_none())
        {
            return pointed;
        }
        match pointed.filter(|node| self.tree.boundaries.keys().all(|boundary| boundary <= node)) {
            Some(node) => Some(self.newest_leaf(node, count)),
            None => (0..count).rev().find(|&node| self.is_leaf(node)).or(count.checked_sub(1)),
        }
    }

    /// The messages that the compaction at `boundary` kept in the context.
    pub fn preserved(&self, boundary: usize, diagnostics: &mut Diagnostics) -> Preserved {
        let Some(metadata) = self.tree.boundaries.get(&boundary) else {
            return Preserved { nodes: Vec::new(), before_summary: false };
        };
        let mut nodes: Vec<usize> = metadata.preserved.iter().filter_map(|&key| self.tree.find(key)).collect();
        // A log that opens with a compaction goes on from another file, which has the messages that were kept.
        let is_last = self.tree.boundaries.keys().all(|&other| other <= boundary);
        if nodes.len() < metadata.preserved.len() && is_last && self.parents[boundary].is_some() {
            diagnostics.problem(ProblemKind::DanglingParent, Some(self.tree.nodes[boundary].line));
        }
        if let Some((head, tail)) = metadata.segment
            && nodes.is_empty()
            && let Some(head) = self.tree.find(head)
        {
            let upwards =
                std::iter::successors(self.tree.find(tail), |&node| self.parents[node].filter(|&up| up < node));
            nodes = upwards.take_while(|&node| node >= head).collect();
        }
        Preserved { nodes, before_summary: metadata.keeps_start }
    }

    /// The last node before a boundary. Its logical parent can lie further up, above what was summarised or preserved.
    fn before_boundary(&self, boundary: usize) -> Option<usize> {
        let parent = self.parents[boundary]?;
        // In mid-turn the client can log the last message that it keeps only after the summary.
        if parent > boundary {
            return (0..boundary).rfind(|&node| self.is_leaf(node));
        }
        if let Some(earlier) = self.skipped_boundary(boundary, parent) {
            return Some(self.newest_leaf(earlier, boundary));
        }
        let preserved = self.preserved(boundary, &mut Diagnostics::default());
        if preserved.before_summary {
            return Some(self.newest_leaf(parent, boundary));
        }
        preserved.nodes.into_iter().filter(|&node| node < boundary).chain([parent]).max()
    }

    /// A client can write old rows again before it compacts a second time, and hang the new boundary on those. What was
    /// said since the earlier boundary then lies off the walk. Returns that boundary.
    fn skipped_boundary(&self, boundary: usize, parent: usize) -> Option<usize> {
        let nodes = &self.tree.nodes;
        let earlier = (0..boundary).rfind(|&node| nodes[node].role == EntryRole::Boundary)?;
        let mut upwards = std::iter::successors(Some(parent), |&node| self.parents[node].filter(|&up| up < node));
        let message = upwards
            .find(|&node| matches!(nodes[node].role, EntryRole::Prompt | EntryRole::Reply | EntryRole::Boundary))?;
        (message < earlier && nodes[message].line > nodes[earlier].line).then_some(earlier)
    }

    pub fn is_retracted(&self, node: usize) -> bool {
        self.tree.retracted.contains(&node)
    }

    /// The nodes that are not on `branch`. That is normal after a rewind, but a compaction off the branch gets a warning.
    pub fn stranded_nodes(
        &self,
        branch: &[usize],
        diagnostics: &mut Diagnostics,
    ) -> impl Iterator<Item = &'a TreeNode> + use<'a> {
        let mut is_live = vec![false; self.parents.len()];
        for &node in branch {
            is_live[node] = true;
        }
        let others = self.tree.nodes.iter().zip(is_live).filter(|(_, is_live)| !*is_live).map(|(node, _)| node);
        if let Some(boundary) = others.clone().find(|node| node.role == EntryRole::Boundary) {
            let line = boundary.line;
            diagnostics.warn(format_args!("the compaction on line {line} and what follows it lie off the live branch"));
        }
        others
    }

    /// The nodes of the live branch, oldest first, through every compaction.
    pub fn live_branch(&self, diagnostics: &mut Diagnostics) -> Vec<usize> {
        let mut on_chain = vec![false; self.parents.len()];
        let mut chain = Vec::new();
        let mut next = self.leaf();
        let mut earliest = usize::MAX;
        let mut compacted = false;
        while let Some(index) = next {
            let node = &self.tree.nodes[index];
            if on_chain[index] {
                diagnostics.problem(ProblemKind::ParentCycle, Some(node.line));
                next = earliest.checked_sub(1);
                continue;
            }
            on_chain[index] = true;
            chain.push(index);
            earliest = earliest.min(index);
            compacted |= node.role == EntryRole::Boundary;
            next = if node.role == EntryRole::Boundary { self.before_boundary(index) } else { self.parents[index] };
            // The client stops at a missing parent or at a type that it does not know, and loses all that came before.
            let hides_history =
                self.bridged[index] || (node.role == EntryRole::Unknown && next.is_some() && chain.len() > 1);
            if hides_history && !compacted {
                diagnostics.problem(ProblemKind::DanglingParent, Some(node.line));
            }
        }
        chain.reverse();
        if let Some(&root) = chain.first()
            && let Some(other) =
                self.roots().find(|&other| other < root && self.tree.nodes[other].role == EntryRole::Prompt)
        {
            let other = self.tree.nodes[other].line;
            let root = self.tree.nodes[root].line;
            diagnostics.warn(format_args!(
                "the session starts afresh on line {root}; resuming leaves out the branch from line {other}"
            ));
        }
        self.with_side_branches(&chain, &on_chain, diagnostics)
    }

    /// Adds what belongs to the conversation without being an ancestor of its leaf: the results of parallel calls,
    /// further lines of a reply, and replies that a hook's progress pushed aside. A rewind starts with a prompt.
    fn with_side_branches(&self, chain: &[usize], on_chain: &[bool], diagnostics: &mut Diagnostics) -> Vec<usize> {
        let nodes = &self.tree.nodes;
        let mut branch = Vec::with_capacity(chain.len());
        // Side nodes wait here until the chain has passed the reply and the results that they belong with.
        let mut waiting = Vec::new();
        let mut reply = None;
        for (position, &index) in chain.iter().enumerate() {
            let node = &nodes[index];
            let same_reply = node.role == EntryRole::Reply && node.reply.is_some() && node.reply == reply;
            if !same_reply && !matches!(node.role, EntryRole::Results | EntryRole::Link | EntryRole::Progress) {
                waiting.sort_unstable();
                branch.append(&mut waiting);
            }
            if node.role == EntryRole::Results {
                // The result of a parallel call can be on the chain while its call is not.
                waiting.sort_unstable();
                let is_call = |side: &mut usize| nodes[*side].role == EntryRole::Reply && nodes[*side].reply == reply;
                branch.extend(waiting.extract_if(.., is_call));
            }
            if node.role == EntryRole::Reply {
                reply = node.reply;
            }
            branch.push(index);
            let next = chain.get(position + 1).map(|&next| nodes[next].role);
            let mut forks: Vec<_> =
                self.children(index).filter(|&child| !on_chain[child]).map(|child| (child, false)).collect();
            while let Some((fork, below_result)) = forks.pop() {
                let side = &nodes[fork];
                let belongs = match side.role {
                    EntryRole::Results | EntryRole::Progress => true,
                    EntryRole::Reply if side.reply.is_some() && side.reply == reply => true,
                    EntryRole::Reply
                        if next == Some(EntryRole::Progress) || (below_result && node.role == EntryRole::Progress) =>
                    {
                        diagnostics.problem(ProblemKind::HiddenReplies, Some(side.line));
                        true
                    }
                    EntryRole::Link | EntryRole::OtherUserContent => below_result,
                    _ => false,
                };
                if belongs {
                    waiting.push(fork);
                    let below = self.children(fork).filter(|&child| !on_chain[child]);
                    forks.extend(below.map(|child| (child, below_result || side.role == EntryRole::Results)));
                }
            }
        }
        waiting.sort_unstable();
        branch.append(&mut waiting);
        branch
    }
}
