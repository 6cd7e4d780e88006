// What the viewer says around the image: about the case, the callipers, a practice answer and the reader's progress.

// `toLocaleString` would set a format up at every call.
const numeral = new Intl.NumberFormat("en").format;
const inWords = (form) => Object.entries(form ?? {}).map(([name, value]) => `${name}: ${value}`).join("; ");

// In whole hundredths, as the log has the axes, so that the export rounds it the same way.
function meanDiameterMm([long, short]) {
  return short ? Math.round((Math.round(100 * long) + Math.round(100 * short)) / 20) / 10 : null;
}

function sizeCaption(axesMm, isMeasuring) {
  const [long, short] = axesMm;
  if (!long) return isMeasuring ? "Drag the long axis, then the short" : "";
  if (!short) return `Long axis ${long.toFixed(1)} mm`;
  const size = `Long axis ${long.toFixed(1)} mm, short axis ${short.toFixed(1)} mm, mean ${meanDiameterMm(axesMm).toFixed(1)} mm`;
  return isMeasuring ? `${size}. Drag an end to adjust, or press Delete` : size;
}

function answerCaption(who, { label, confidence, note, callipers, form }) {
  const size = callipers && `${callipers.map(({ mm }) => mm.toFixed(1)).join(" × ")} mm`;
  const details = [inWords(form), confidence && `${confidence} confidence`, size, note && `“${note}”`];
  return `${who}: ${label ?? "skipped"}${details.some(Boolean) ? ` (${details.filter(Boolean).join(", ")})` : ""}`;
}

function contextLines({ own, undone, ruling, others, prediction, adjudicated, inRound, practice }) {
  return [
    practice && `Practice ${practice.position} of ${practice.total}, not counted`,
    ...others.map((other) => answerCaption(other.reader, other)),
    inRound && "Please give your best answer for this case, even if you are unsure.",
    undone && answerCaption("Undone", { label: undone.label }),
    own && `Your earlier answer: ${own.label}. It stands unless you give another.`,
    ruling && `${answerCaption(`Ruling by ${ruling.reader}`, ruling)}. It stands unless you give another.`,
    adjudicated && "This case has been adjudicated, and that ruling stands.",
    prediction && `Model: ${prediction}`,
  ];
}

function showFeedback(element, feedback) {
  element.hidden = !feedback;
  for (const part of ["given", "reference", "explanation"])
    setText(element.querySelector(`.${part}`), feedback?.[part] ?? "");
}

function showProgress(root, { n_labelled, n_cases, n_disputed, n_own = null, n_own_total }, nAnswered, recentSeconds) {
  const isAdjudicating = root.dataset.route === "adjudication";
  const isOwn = n_own !== null && !isAdjudicating;
  let progress = isAdjudicating ? `${numeral(n_disputed)} disputed` : `${numeral(n_labelled)} of ${numeral(n_cases)} labelled`;
  if (isOwn) progress = `Your reads: ${numeral(n_own)}${n_own_total === null ? "" : ` of ${numeral(n_own_total)}`}`;
  const median = recentSeconds.toSorted((a, b) => a - b)[recentSeconds.length >> 1];
  const pace = nAnswered ? `${numeral(nAnswered)} read this session, ${median.toFixed(1)} s each · ` : "";
  setText(root.querySelector(".tally"), pace + progress);
  Object.assign(root.querySelector("progress"), {
    max: (isOwn ? n_own_total : n_cases) || 1,
    value: isOwn ? n_own : n_labelled,
    hidden: isOwn && n_own_total === null,
    ariaLabel: isOwn ? "Your reads" : "Cases with a label",
  });
}
