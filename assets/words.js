// Sets a briefing's text in the largest font size at which it fits its container.

const MIN_FONT_SIZE_PX = 9;
const MAX_FONT_SIZE_FRACTION = 0.04; // of the container's height
const SHRINK_FACTOR = 0.97;

function fitFontSize(container) {
  let fontSizePx = MAX_FONT_SIZE_FRACTION * container.clientHeight;
  do {
    container.style.fontSize = `${fontSizePx}px`;
    fontSizePx *= SHRINK_FACTOR;
  } while (container.firstElementChild.offsetHeight > container.clientHeight && fontSizePx > MIN_FONT_SIZE_PX);
}

// The server has escaped all user-supplied text in `data.html`.
export default function fitWords({ data, parentElement }) {
  const container = parentElement.querySelector(".words");
  if (data) container.innerHTML = data.html;
  container.resizeObserver ??= new ResizeObserver(() => fitFontSize(container));
  container.resizeObserver.observe(container);
  fitFontSize(container);
}
