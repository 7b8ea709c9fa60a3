//! Tool calls that are really part of the conversation: todo lists, plans, questions and tasks for subagents.

/// What such a call says, in terms that hold for every client.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum ToolCard {
    /// The whole todo list.
    Todo(Vec<TodoItem>),
    Plan {
        /// In Markdown.
        text: String,
        /// What the user said to the plan.
        user_words: Option<String>,
    },
    Questions(Vec<Question>),
    /// The subagent's report is the call's result.
    Subagent {
        /// What the subagent was asked to do.
        task: String,
    },
}

/// One entry of a todo list.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct TodoItem {
    pub text: String,
    pub state: TodoState,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum TodoState {
    Open,
    Active,
    Done,
}

/// What one call did to a task, in a list that the client keeps.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct TaskChange {
    pub id: String,
    pub is_new: bool,
    /// The task's text, if the call sets it.
    pub subject: Option<String>,
    /// The task's status in the client's word, if the call sets it.
    pub status: Option<String>,
    /// Whether that status means that no work is left.
    pub finishes: bool,
}

/// A question that the model put to the user.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Question {
    pub text: String,
    /// The answers that were offered.
    pub options: Vec<String>,
    pub answer: Option<String>,
}

/// The message by which a client tells the model that work in the background has ended.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct BackgroundNotice {
    /// One line on what ended.
    pub summary: Option<String>,
    /// A subagent's report, in Markdown.
    pub report: Option<String>,
}
