// Threadtrim's extension for Copilot CLI. /trim has the executable clone the session, and switches to the clone.
// `threadtrim plugin install copilot` writes this file, and fills in the command.
import { execFileSync } from 'node:child_process'
import { existsSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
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

// The client starts this extension anew for the clone, and may put the clone on another model. A small file tells the
// new extension what is left to do.
function handoverFile(sessionId) {
  return join(tmpdir(), `threadtrim-${sessionId}.json`)
}

async function trim() {
  const { sessionId, line } = clone()
  if (!sessionId) return session.log(String(line))
  const { modelId, reasoningEffort } = await session.rpc.model.getCurrent()
  writeFileSync(handoverFile(sessionId), JSON.stringify({ line, modelId, reasoningEffort }), { flag: 'wx', mode: 0o600 })
  await session.rpc.commands.enqueue({ command: `/resume ${sessionId}` })
}

async function finishSwitch() {
  const file = handoverFile(session.sessionId)
  if (!existsSync(file)) return
  const { line, modelId, reasoningEffort } = JSON.parse(readFileSync(file, 'utf8'))
  rmSync(file)
  const current = await session.rpc.model.getCurrent()
  if (modelId && current.modelId !== modelId) await session.rpc.model.switchTo({ modelId, reasoningEffort })
  await session.log(`Threadtrim: ${line}`)
}

const session = await joinSession({
  commands: [{ name: 'trim', description: 'Switch to a trimmed clone of this session', handler: trim }],
})
await finishSwitch()
