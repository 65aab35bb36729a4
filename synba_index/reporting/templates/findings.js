const FIRST_GROUP_COUNT = 8;
const FIRST_FINDING_COUNT = 2;
const PAGE_SIZE = 20;

const getById = (id) => document.getElementById(id);
const data = JSON.parse(getById("data").textContent);
const markStore = new MarkStore(data.run, data.marks);
const inconsistentIds = new Set(data.inconsistentIds);
const newlyBrokenIds = new Set(data.newlyBrokenIds);
// The columns are the fields of _PageFinding in html.py, best finding first.
const { swaps, decisions, columns } = JSON.parse(getById("finding-data").textContent);
const findings = columns.id.map((id, index) => ({
  id,
  key: columns.key[index],
  swap: swaps[columns.swap[index]],
  label: decisions[columns.label[index]],
  prediction: decisions[columns.prediction[index]],
  swapCount: columns.swap_count[index],
  trust: columns.trust[index],
  details: columns.details[index],
  text: null,
}));
const findingsByArticle = new WeakMap();
let groups = [];
let isPersistent = true;

const formatNumber = (count) => count.toLocaleString("en-US");
const formatCount = (count, noun) => `${formatNumber(count)} ${noun}${count === 1 ? "" : "s"}`;
const formatPercent = (fraction) => `${Math.round(100 * fraction)}%`;
const formatClasses = (indices) => indices.map((index) => data.classes[index]).join(" + ") || "(no label)";
const parseIndices = (value) => (value ? value.split(",").map(Number) : []);
const getMark = (finding) => (inconsistentIds.has(finding.id) ? "rejected" : markStore.getMark(finding.key));

// Strings go in through append, which never reads them as markup.
function createElement(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

function setMarks(selectedFindings, mark) {
  isPersistent = markStore.setMarks(selectedFindings.map((finding) => finding.key), mark);
  document.querySelectorAll("article").forEach(updateArticle);
  updateMarkBar();
}

function updateArticle(article) {
  article.dataset.mark = getMark(findingsByArticle.get(article));
  for (const button of article.querySelectorAll("button")) button.ariaPressed = button.value === article.dataset.mark;
}

function updateMarkBar() {
  const counts = { accepted: 0, rejected: 0, unmarked: 0 };
  for (const finding of findings) counts[getMark(finding)] += 1;
  const isUnsaved = markStore.hasUnsavedMarks();
  getById("marks").hidden = !isUnsaved && counts.unmarked === findings.length;
  getById("mark-counts").textContent = `${formatNumber(counts.accepted)} accepted, ${formatNumber(counts.rejected)} rejected.`;
  const unsavedStatus = isPersistent ? "Not saved to a file yet." : "Save them now: this browser will not keep them.";
  getById("mark-status").textContent = isUnsaved ? unsavedStatus : "Saved marks apply once their file is in the run's directory.";
}

function renderFinding(finding) {
  const formatPrediction = (indices, confidence) => formatClasses(indices) + (confidence === null ? "" : ` ${formatPercent(confidence)}`);
  const renderPart = (part) => (Array.isArray(part) ? [createElement("del", {}, part[0]), createElement("ins", {}, part[1])] : part);
  const isInconsistent = inconsistentIds.has(finding.id);
  const createMarkButton = (title, mark) => {
    const onclick = () => setMarks([finding], getMark(finding) === mark ? "unmarked" : mark);
    return createElement("button", { value: mark, disabled: isInconsistent, ariaLabel: `${title} row ${finding.id}`, onclick }, title);
  };
  const notes = [
    `Row ${finding.id}`,
    finding.trust !== null && `trust ${formatPercent(finding.trust)}`,
    newlyBrokenIds.has(finding.id) && "newly broken",
    isInconsistent && "rejected in synba review",
  ];
  const [confidence, adversarialConfidence, diff] = JSON.parse(finding.details);
  const change = `${formatPrediction(finding.label, confidence)} → ${formatPrediction(finding.prediction, adversarialConfidence)}`;
  const wrappableChange = change.split(/(?<=_)/).flatMap((part) => [part, createElement("wbr", {})]);
  const article = createElement(
    "article",
    {},
    createElement(
      "div",
      { className: "content" },
      ...diff.map((parts) => createElement("p", { className: "text" }, ...parts.flatMap(renderPart))),
      createElement("div", { className: "muted" }, ...wrappableChange),
    ),
    createElement("span", { className: "muted notes" }, notes.filter(Boolean).join(" · ")),
    createElement("span", { className: "actions" }, createMarkButton("Accept", "accepted"), createMarkButton("Reject", "rejected")),
  );
  findingsByArticle.set(article, finding);
  updateArticle(article);
  return article;
}

function renderGroup(members) {
  const [oldText, newText] = members[0].swap;
  const list = createElement("div", {});
  const moreButton = createElement("button", { className: "link", onclick: () => showFindings(PAGE_SIZE) });
  function showFindings(count) {
    list.append(...members.slice(list.childElementCount, list.childElementCount + count).map(renderFinding));
    const hiddenCount = members.length - list.childElementCount;
    moreButton.hidden = !hiddenCount;
    moreButton.textContent = `Show ${Math.min(hiddenCount, PAGE_SIZE)} more`;
  }
  showFindings(FIRST_FINDING_COUNT);
  const suffix = members.every((finding) => finding.swapCount > 1) ? ", with other swaps" : "";
  const rejectButton = createElement("button", { className: "link", hidden: members.length === 1 }, "Reject all");
  rejectButton.onclick = () => {
    const isRejected = rejectButton.textContent === "Unmark all";
    setMarks(members, isRejected ? "unmarked" : "rejected");
    rejectButton.textContent = isRejected ? "Reject all" : "Unmark all";
  };
  const heading = createElement("h4", {}, `${oldText} → ${newText} `, createElement("span", { className: "muted" }, formatCount(members.length, "row") + suffix));
  return createElement("div", { className: "group" }, createElement("div", { className: "group-heading" }, heading, rejectButton), list, moreButton);
}

function showGroups(count) {
  const list = getById("findings");
  list.append(...groups.slice(list.childElementCount, list.childElementCount + count).map(renderGroup));
  getById("more").hidden = list.childElementCount >= groups.length;
}

function getSearchText(finding) {
  if (finding.text !== null) return finding.text;
  const [, , diff] = JSON.parse(finding.details);
  const getTexts = (side) => diff.map((parts) => parts.map((part) => (Array.isArray(part) ? part[side] : part)).join(""));
  return (finding.text = [...getTexts(0), ...getTexts(1)].join("\n").toLowerCase());
}

// A multi-label decision matches if it has every selected class.
function createClassFilter(id) {
  if (getById(id).value === "any") return () => true;
  const selected = parseIndices(getById(id).value);
  return (indices) => (selected.length ? selected.every((index) => indices.includes(index)) : !indices.length);
}

function applyFilters() {
  const query = getById("search").value.trim().toLowerCase();
  const [matchesLabel, matchesPrediction] = ["class", "prediction"].map(createClassFilter);
  const [maxSwapCount, minTrust] = ["swaps", "trust"].map((id) => Number(getById(id).value));
  const status = getById("status").value;
  const matches = findings.filter(
    (finding) =>
      finding.swapCount <= maxSwapCount &&
      (finding.trust ?? 1) >= minTrust &&
      matchesLabel(finding.label) &&
      matchesPrediction(finding.prediction) &&
      (status === "any" || (status === "new" ? newlyBrokenIds.has(finding.id) : getMark(finding) === status)) &&
      (query === "" || getSearchText(finding).includes(query)),
  );
  groups = [...Map.groupBy(matches, (finding) => finding.swap).values()];
  if (getById("order").value === "size") groups.sort((a, b) => b.length - a.length);
  getById("count").textContent = `${formatNumber(matches.length)} of ${formatCount(findings.length, "finding")}, ${formatCount(groups.length, "swap")}`;
  getById("reset").hidden = matches.length === findings.length;
  getById("findings").replaceChildren();
  showGroups(FIRST_GROUP_COUNT);
}

function addClassOptions(id, getIndices) {
  const indices = new Set([...new Set(findings.map(getIndices))].flat());
  const options = [...indices].map((index) => new Option(data.classes[index], index));
  getById(id).append(...options.sort((a, b) => a.text.localeCompare(b.text)));
}

function selectClasses(id, value) {
  const select = getById(id);
  if (![...select.options].some((option) => option.value === value)) select.add(new Option(formatClasses(parseIndices(value)), value));
  select.value = value;
}

for (const button of document.querySelectorAll(".ranking")) {
  button.onclick = () => {
    getById("filters").reset();
    selectClasses("class", button.dataset.label);
    selectClasses("prediction", button.dataset.prediction);
    applyFilters();
    getById("causes").scrollIntoView();
  };
}
getById("filters").oninput = applyFilters;
getById("filters").onsubmit = (event) => event.preventDefault();
getById("more").onclick = () => showGroups(PAGE_SIZE);
getById("reset").onclick = () => {
  getById("filters").reset();
  applyFilters();
};
getById("save").onclick = () => {
  markStore.saveFile();
  updateMarkBar();
};
addEventListener("beforeunload", (event) => !isPersistent && markStore.hasUnsavedMarks() && event.preventDefault());
addClassOptions("class", (finding) => finding.label);
addClassOptions("prediction", (finding) => finding.prediction);
applyFilters();
updateMarkBar();
