// Threadtrim's mod for Claude Code. It passes each compaction to the executable, and hands back what that answers.
// `threadtrim plugin install claude` writes this file, and fills in the command.
const COMMAND = THREADTRIM_COMMAND

const TIMEOUT_MS = 120_000

// The client draws its screen anew after a compaction, and a line that is logged sooner scrolls out of sight.
const REDRAW_MS = 500

// Whether the user typed /trim. Then a trim that fails must not turn into a summary that nobody asked for.
let wasAskedToTrim = false

async function trim($, event) {
  try {
    const { transcriptPath } = await $.session.info()
    const api = await $.session.messages({ as: 'api' })
    const stdin = JSON.stringify({ trigger: event.trigger, messages: event.messages, api, transcriptPath })
    const done = await $.process.run(COMMAND, { stdin, timeoutMs: TIMEOUT_MS })
    if (done.exitCode !== 0) {
      return { line: `No trim: ${COMMAND[0]} ended with status ${done.exitCode}. ${done.stderr.trim()}`.trim() }
    }
    const { messages, line } = JSON.parse(done.stdout)
    return { messages, line: String(line) }
  } catch (error) {
    return { line: `No trim: ${COMMAND[0]} gave no answer (${error.message})` }
  }
}

export function register(on) {
  // /trim is a skill that is stopped before it reaches the model. A command of the mod's own would look better, but with
  // one the client no longer logs the text of the prompts that wait in its queue.
  on('classic.UserPromptExpansion', ($, event, next) => {
    if (event.command_name !== 'threadtrim:trim') return next(event)
    wasAskedToTrim = true
    // The client refuses to compact from inside a command.
    $.clock.after(0, async () => {
      try {
        await $.command.run({ command: 'compact' })
      } finally {
        wasAskedToTrim = false
      }
    })
    return { block: 'Threadtrim is trimming the conversation, so nothing is sent to the model.' }
  })

  on('session.compact', async ($, event, next) => {
    if (event.agentId) return next(event)
    if (event.trigger === 'precompute') return { skip: 'Threadtrim needs no summary' }
    const { messages, line } = await trim($, event)
    if (Array.isArray(messages) && messages.length > 0) {
      $.clock.after(REDRAW_MS, () => $.ui.log(line))
      return { messages }
    }
    if (wasAskedToTrim) return { skip: line }
    const summarised = await next(event)
    $.clock.after(REDRAW_MS, () => $.ui.log(`${line}. Claude Code has summarised instead`))
    return summarised
  })
}
