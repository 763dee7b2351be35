// Finding a name as it is typed on any keyboard.

// Letters that Unicode does not take apart into a plain letter and an accent.
const PLAIN_LETTERS = { ø: "o", ß: "ss", ł: "l", đ: "d", ð: "d", æ: "ae", œ: "oe", þ: "th", ı: "i", ħ: "h", ŧ: "t", ŋ: "n", ə: "e", ς: "σ", "’": "'" };
// Their other usual spellings, as in Mueller, Soeren and Djokovic.
const SPELLED_OUT = { ä: "ae", ö: "oe", ü: "ue", ø: "oe", å: "aa", đ: "dj" };

const respelled = (text, spellings) => text.replace(/[^\0-\x7f]/gu, (letter) => spellings[letter] ?? letter);
const folded = (text) => respelled(text.normalize("NFKD").toLowerCase().replace(/\p{M}/gu, ""), PLAIN_LETTERS);

// Whether the text has every word that is typed, in any order.
function matches(text, input) {
  const words = folded(input.value).split(/[\s,]+/).filter(Boolean);
  if (!words.length) return true;
  const spellings = `${folded(text)}\n${folded(respelled(text.normalize("NFC").toLowerCase(), SPELLED_OUT))}`;
  return words.every((word) => spellings.includes(word));
}
