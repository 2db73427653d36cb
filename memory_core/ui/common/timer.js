// Asks the server once a second whether the page is out of date. See refresh.py.

const OVERLAYS = '[role="dialog"], [role="listbox"], [role="menu"], [data-testid="stPopoverBody"]'
const QUIET_AFTER_INPUT_MS = 1500

if (window.memoryLabTouched === undefined) {
  window.memoryLabTouched = 0
  for (const kind of ["pointerdown", "pointerup", "keydown", "input", "focusout", "drop"]) {
    document.addEventListener(kind, () => (window.memoryLabTouched = Date.now()), true)
  }
}

function mayAsk() {
  const hasOverlay = [...document.querySelectorAll(OVERLAYS)].some((each) => each.offsetHeight)
  const isIdle = document.querySelector('[data-test-script-state="notRunning"]')
  const wasTouched = Date.now() - window.memoryLabTouched < QUIET_AFTER_INPUT_MS
  const isInUse = wasTouched || document.querySelector(":active")
  return isIdle && !hasOverlay && !isInUse && !document.hidden
}

// Streamlit sends a value from `setTimeout(…, 0)`, along with any other that has come by then. A
// click that shared the question's request would run only the timer's fragment, and be lost.
// Returns false if another value was waiting already, such as that of a finished upload.
function sendAlone(setValue) {
  const { setTimeout } = window
  const deferred = []
  window.setTimeout = (send) => deferred.push(send)
  try {
    setValue()
  } finally {
    window.setTimeout = setTimeout
  }
  for (const send of deferred) send()
  return deferred.length > 0
}

export default function ({ setTriggerValue }) {
  function ask() {
    if (!mayAsk()) return
    if (!sendAlone(() => setTriggerValue("tick", Date.now()))) setTriggerValue("crossed", true)
  }
  clearInterval(window.memoryLabTimer)
  const timer = (window.memoryLabTimer = setInterval(ask, 1000))
  return () => clearInterval(timer)
}
