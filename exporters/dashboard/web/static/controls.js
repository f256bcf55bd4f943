// The menu, the copy buttons, and filter boxes that agree with their list.

// On a phone the menu scrolls sideways.
const tab = document.querySelector("[aria-current=page]");
tab?.parentElement.scrollBy(tab.getBoundingClientRect().right + 48 - innerWidth, 0);

document.addEventListener("click", async ({ target }) => {
  if (!target.matches("[data-copy]")) return;
  const command = target.previousElementSibling;
  getSelection().selectAllChildren(command);
  // There is no `navigator.clipboard` on a page that another machine serves without TLS.
  await (navigator.clipboard?.writeText(command.textContent) ?? document.execCommand("copy"));
  target.textContent = "Copied";
  setTimeout(() => (target.textContent = "Copy"), 2000);
});

// After Back, a browser brings back what the boxes held when the page was left.
addEventListener("pageshow", () => {
  for (const form of document.querySelectorAll("form[autocomplete=off]")) form.reset();
});
