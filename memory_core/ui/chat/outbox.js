// Keeps each submitted message until the server says that it has it. See message_box.py.

const BOX = ".st-key-message textarea"
const SEND_BUTTON = '.st-key-message [data-testid="stChatInputSubmitButton"]'
const TARGET = '.st-key-target [aria-checked="true"]'

// The module can be loaded again, and what is waiting must outlive that.
const outbox = (window.memoryLabOutbox ??= { session: null, count: 0, waiting: [] })

function isSubmission(event) {
  if (event.type === "click") return event.target.closest(SEND_BUTTON)
  const hasModifier = event.shiftKey || event.ctrlKey || event.metaKey
  const isComposing = event.isComposing || event.keyCode === 229 // Enter then picks a character.
  return event.key === "Enter" && !hasModifier && !isComposing && event.target.matches(BOX)
}

function empty(box) {
  // React ignores a value that is assigned in the ordinary way.
  Object.getOwnPropertyDescriptor(HTMLTextAreaElement.prototype, "value").set.call(box, "")
  box.dispatchEvent(new Event("input", { bubbles: true }))
  box.focus()
}

export default function ({ data, setStateValue }) {
  const post = () => setStateValue("outbox", { session: outbox.session, waiting: outbox.waiting })
  const isArriving = !outbox.listening || outbox.session !== data.session
  outbox.session = data.session
  outbox.waiting = outbox.waiting.filter((message) => message.number > data.received)
  outbox.count = Math.max(outbox.count, data.received)
  if (isArriving && outbox.waiting.length) post()

  function submit(event) {
    if (!isSubmission(event)) return
    event.preventDefault()
    event.stopPropagation()
    const box = document.querySelector(BOX)
    if (!box.value.trim()) return
    const target = document.querySelector(TARGET)?.textContent ?? "All"
    outbox.waiting = [...outbox.waiting, { number: ++outbox.count, text: box.value, target }]
    empty(box)
    post()
  }

  outbox.listening?.abort()
  outbox.listening = new AbortController()
  for (const type of ["keydown", "click"]) {
    document.addEventListener(type, submit, { capture: true, signal: outbox.listening.signal })
  }
  return () => {
    outbox.listening?.abort()
    outbox.listening = null
  }
}
