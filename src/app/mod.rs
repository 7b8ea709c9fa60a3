//! State, actions and background jobs of the window. Knows no widgets.
