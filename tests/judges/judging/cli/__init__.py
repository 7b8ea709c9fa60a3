"""The parts of `cli-judge`, which resumes a session in Copilot CLI or Codex."""
