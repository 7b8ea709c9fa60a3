// Threadtrim's extension for Copilot CLI. /trim has the executable clone the session, and switches to the clone.
// `threadtrim plugin install copilot` writes this file, and fills in the command.
import { execFileSync } from 'node:child_process'
import { joinSession } from '@github/copilot-sdk/extension'

const [PROGRAM, ...ARGUMENTS] = THREADTRIM_COMMAND

function clone() {
  try {
    const input = JSON.stringify({ sessionId: session.sessionId })
    return JSON.parse(execFileSync(PROGRAM, ARGUMENTS, { input, encoding: 'utf8' }))
  } catch (error) {
    return { line: `No trim: ${PROGRAM} gave no answer (${error.message})` }
  }
}

async function trim() {
  const { sessionId, line } = clone()
  await session.log(String(line))
  if (sessionId) await session.rpc.commands.enqueue({ command: `/resume ${sessionId}` })
}

const session = await joinSession({
  commands: [{ name: 'trim', description: 'Switch to a trimmed clone of this session', handler: trim }],
})
