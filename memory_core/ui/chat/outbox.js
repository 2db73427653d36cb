// Keeps each submitted message until the server says that it has it, and a draft while another
// page is open. See message_box.py.

const BOX = ".st-key-message textarea"
const SEND_BUTTON = '.st-key-message [data-testid="stChatInputSubmitButton"]'
const TARGET = '.st-key-target [aria-checked="true"]'

// The module can be loaded again, and what is waiting must outlive that.
const outbox = (window.memoryLabOutbox ??= { session: null, count: 0, waiting: [], draft: "" })

function isSubmission(event) {
  if (event.type === "click") return event.target.closest(SEND_BUTTON)
  const hasModifier = event.shiftKey || event.ctrlKey || event.metaKey
  const isComposing = event.isComposing || event.keyCode === 229 // Enter then picks a character.
  return event.key === "Enter" && !hasModifier && !isComposing && event.target.matches(BOX)
}

function fill(box, text) {
  // React ignores a value that is assigned in the ordinary way.
  Object.getOwnPropertyDescriptor(HTMLTextAreaElement.prototype, "value").set.call(box, text)
  box.dispatchEvent(new Event("input", { bubbles: true }))
}

function keepDraft(event) {
  if (event.target.matches(BOX)) outbox.draft = event.target.value
}

function restoreDraft() {
  const box = document.querySelector(BOX)
  if (box && !box.value && outbox.draft) fill(box, outbox.draft)
}

export default function ({ data, setStateValue }) {
  const post = () => setStateValue("outbox", { session: outbox.session, waiting: outbox.waiting })
  const isArriving = !outbox.listening || outbox.session !== data.session
  outbox.session = data.session
  outbox.waiting = outbox.waiting.filter((message) => message.number > data.received)
  outbox.count = Math.max(outbox.count, data.received)
  if (isArriving && outbox.waiting.length) post()
  if (isArriving) restoreDraft()

  function submit(event) {
    if (!isSubmission(event)) return
    event.preventDefault()
    event.stopPropagation()
    const box = document.querySelector(BOX)
    if (!box.value.trim()) return
    const target = document.querySelector(TARGET)?.textContent ?? "All"
    outbox.waiting = [...outbox.waiting, { number: ++outbox.count, text: box.value, target }]
    fill(box, "")
    box.focus()
    post()
  }

  outbox.listening?.abort()
  outbox.listening = new AbortController()
  const options = { capture: true, signal: outbox.listening.signal }
  document.addEventListener("keydown", submit, options)
  document.addEventListener("click", submit, options)
  document.addEventListener("input", keepDraft, options)
  return () => {
    outbox.listening?.abort()
    outbox.listening = null
  }
}
