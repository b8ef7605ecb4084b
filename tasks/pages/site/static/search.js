// The search of queries/lookup.py, which made the keys. A test holds the two to the same answers.
const LONGEST_TEXT = 100;
const [WHOLE, HAS_WORDS] = [2, 6];
const VENUE = /[\w.]+:|[ .]US( EQUITY)?\b/gi;

export const plain = (text) => text.normalize("NFKD").toLowerCase().replace(/\p{M}/gu, "").replace(/[^\p{L}\p{N}]+/gu, " ").trim();
const joined = (words) => words.replaceAll(" ", "");
const termsOf = (parts) => parts.map(plain).map(joined).filter(Boolean);

// The entries that `text` finds, the best first. `more` gives an entry's other words, and a phrase counts as one term.
export function matching(entries, text, more = () => [], phrases = []) {
  const typed = termsOf(text.slice(0, LONGEST_TEXT).split(/\s/)).join(" ");
  const listed = new Set(termsOf(text.slice(0, LONGEST_TEXT).replace(VENUE, " ").split(/[\s,;]/)));
  const named = new Set(entries.filter(({ symbols }) => symbols.some((key) => listed.has(joined(key)))));
  if (2 * named.size <= listed.size) named.clear();
  const terms = phrases.reduce((all, phrase) => all.replace(` ${phrase} `, ` ${joined(phrase)} `), ` ${typed} `).trim().split(" ");
  const whole = joined(typed);
  const [asOne, ...each] = [whole, ...terms].map((term) => new RegExp(`(^| )${[...term].join(" ?")}`, "u"));
  function rank(entry) {
    if (entry.ticker === text.trim().toUpperCase()) return 0;
    if (!whole) return -1;
    const words = [...entry.symbols, ...entry.names, ...more(entry)].join(" | ");
    if (!named.has(entry) && !asOne.test(words) && !each.every((term) => term.test(words))) return -1;
    const keys = [entry.symbols.map(joined), entry.names.map(joined)];
    const tests = [...keys.map((all) => all.includes(whole)), named.has(entry), ...keys.map((all) => all.some((key) => key.startsWith(whole)))];
    return tests.indexOf(true) + 1 || HAS_WORDS;
  }
  return entries.map((entry) => ({ ...entry, rank: rank(entry) })).filter(({ rank }) => rank >= 0).sort((a, b) => a.rank - b.rank);
}

export function meantTicker(entries, text) {
  const [best, next] = matching(entries, text);
  return best?.rank <= WHOLE && next?.rank !== best.rank ? best.ticker : null;
}
