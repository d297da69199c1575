// Answer a query from PASSAGES (see passages.py), in Sphinx's own search page.

const WORD = /[\p{Letter}\p{Number}]+/gu;
const WORDS_BEFORE = 8, WORDS_SHOWN = 36; // in an excerpt
const SHORTEST_PREFIX = 4; // a word this long also finds those that begin with it
const stemmer = new Stemmer();
const stems = new Map();

function stem(word) {
  if (!stems.has(word)) stems.set(word, stemmer.stemWord(word));
  return stems.get(word);
}

function wordsOf(text = "") {
  return [...text.matchAll(WORD)].map((match) => {
    const word = match[0].toLowerCase();
    return { word, stem: stem(word), start: match.index, end: match.index + match[0].length };
  });
}

function matches(found, wanted) {
  const isPrefix = wanted.word.length >= SHORTEST_PREFIX && found?.word.startsWith(wanted.word);
  return isPrefix || found?.stem === wanted.stem;
}

/** Return each place at which the query's words stand together, in order. */
function placesOf(query, words) {
  return [...words.keys()].filter((place) =>
    query.every((wanted, offset) => matches(words[place + offset], wanted)));
}

/** Return a score, or 0. A heading beats the text, and a phrase its scattered words. */
function score(passage, query) {
  const heading = wordsOf(passage.heading), text = wordsOf(passage.text);
  const keywords = (passage.keywords ?? "").split(",").map((keyword) => wordsOf(keyword));
  const names = [heading, ...keywords].filter((name) => placesOf(query, name).length);
  if (names.length) return 100 + query.length / Math.min(...names.map((name) => name.length));
  const count = placesOf(query, text).length;
  if (count) return 10 + count / (count + 1);
  const all = [...wordsOf(passage.page), ...heading, ...text];
  const needed = query.filter(({ word }) => ![...stopwords].includes(word));
  return Number(needed.length > 1 && needed.every((wanted) => placesOf([wanted], all).length));
}

/** Return a paragraph of the text around the first match, with the matches marked. */
function excerpt({ text }, query) {
  const words = wordsOf(text);
  const isWanted = (found) => query.some((wanted) => matches(found, wanted));
  const place = placesOf(query, words)[0] ?? words.findIndex(isWanted);
  const first = Math.max(place - WORDS_BEFORE, 0);
  const paragraph = Object.assign(document.createElement("p"), { className: "context" });
  let done = first ? words[first].start : 0;
  if (first) paragraph.append("… ");
  for (const found of words.slice(first, first + WORDS_SHOWN)) {
    const word = document.createElement(isWanted(found) ? "mark" : "span");
    word.textContent = text.slice(found.start, found.end);
    paragraph.append(text.slice(done, found.start), word);
    done = found.end;
  }
  paragraph.append(first + WORDS_SHOWN < words.length ? " …" : text.slice(done));
  return paragraph;
}

Search.query = (typed) => {
  const query = wordsOf(typed);
  const results = (query.length ? PASSAGES : [])
    .map((passage) => ({ ...passage, score: score(passage, query) }))
    .filter((result) => result.score)
    .sort((a, b) => b.score - a.score);
  for (const result of results) {
    const link = Object.assign(document.createElement("a"), { href: result.address });
    link.textContent = [...new Set([result.page, result.heading])].join(" › ");
    const item = Search.output.appendChild(document.createElement("li"));
    item.append(link, excerpt(result, query));
  }
  Search.stopPulse();
  Search.title.textContent = "Results";
  Search.status.textContent = `Passages found: ${results.length}`;
};
