// Scrolls to the top of the page, where the newest import is, once for each state that the import reaches.

export default function ({ data, parentElement }) {
  // This function runs again whenever Streamlit redraws the element.
  if (window.medsslRevealed === data) return;
  window.medsslRevealed = data;
  (parentElement.host ?? parentElement).closest(STREAMLIT.scroller)?.scrollTo({ top: 0 });
}
