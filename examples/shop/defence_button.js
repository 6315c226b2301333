// A disabled button fires no click event, so only the first click is sent.
//
// This is a courtesy to the shopper. The server still charges for every
// request, and a script, a retry or a second tab never sees the button.
export function onFirstClick(button, pay) {
  button.addEventListener("click", () => {
    button.disabled = true;
    pay();
  });
}
