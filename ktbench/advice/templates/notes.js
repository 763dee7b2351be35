// A learner's counts in words, and the reason wherever a level or a chance seems to go against them.

const WIDE_GAP = 0.25; // between a share right and a chance, beyond which it needs a reason

const withBlanks = (right, asked, blank) => `${outOf(right, asked)}${blank ? `, with ${blank} left blank` : ""}`;
const attemptMark = (attempt) => withBlanks(attempt.right, attempt.outOf, attempt.blank);
const isJudged = (cell) => cell.level !== TOO_FEW && cell.level !== NO_ANSWERS;

// The answers that the level rests on. Blanks add up with them to a mark, unless some were retries.
function tally(cell, learner) {
  if (data.byAttempt) return withBlanks(cell.latestRight, cell.latest + cell.blank, cell.blank);
  const plain = cell.latest < cell.answers ? `${cell.latestRight} of the last ${cell.latest}` : outOf(cell.right, cell.answers);
  if (!cell.blank) return plain;
  const different = new Set(latestOn(cell.skill, answersOf(learner)).map((answer) => answer.question));
  if (different.size === cell.answers) return withBlanks(cell.right, cell.answers + cell.blank, cell.blank);
  return `${plain}, and ${counted(cell.blank, "question")} left blank`;
}

// As [a tag for where there is little room, a sentence], or [] if the count speaks for itself.
function whyLevel(cell, latest) {
  const share = cell.latestRight / cell.latest, shareAsked = cell.latestRight / (cell.latest + cell.blank);
  if (cell.level === TOO_FEW && cell.latest >= data.rules.enough) {
    const different = counted(new Set(latest.map((answer) => answer.question)).size, "question");
    return [`retries of ${different}`, `These are tries at only ${different}.`];
  }
  if (cell.level !== MIXED) return [];
  const secureFrom = percent(data.rules.secureFrom, 1);
  if (shareAsked >= data.rules.secureShare) return [`estimated chance under ${secureFrom}`, `Not yet secure, as the estimated chance is under ${secureFrom}.`];
  // The count already names the blanks, so these need no tag.
  if (share >= data.rules.secureShare) return ["", "Not secure, as a blank is not a right answer."];
  if (share >= 0.5) return shareAsked < 0.5 ? ["", "Not called weak, as a blank is not a wrong answer."] : [];
  if (latest.slice(-3).every((answer) => answer.mark === RIGHT)) return ["the last three right", "Not called weak, as the last three were right."];
  return ["estimated chance 50% or more", "Not called weak, as the estimated chance is at least even."];
}

// What else the estimate has seen that points its way.
function whyChance(cell, answers) {
  const share = cell.latestRight / cell.latest, gap = cell.chance / 100 - share;
  const isAgainstLevel = cell.level === (cell.chance >= 50 ? WEAK : SECURE);
  if (!isJudged(cell) || (Math.abs(gap) < WIDE_GAP && !isAgainstLevel)) return "";
  const elsewhere = answers.filter((answer) => !answer.skills.includes(cell.skill));
  const facts = [
    [data.byAttempt ? "their other attempts" : "their earlier answers", cell.right - cell.latestRight, cell.answers - cell.latest],
    ["their other work", sum(elsewhere.map((answer) => answer.mark)), elsewhere.length],
    ["everybody's answers here", data.skillShares[cell.skill], 1],
  ].filter(([, right, count]) => count > 0 && (right / count - share) * gap > 0);
  const counts = facts.map(([what, right, count]) => `${what} (${percent(right, count)} right)`);
  const reason = counts.length ? `it also counts ${new Intl.ListFormat("en-GB").format(counts)}` : "it allows for how hard the questions were, and for luck";
  return `The chance is ${gap > 0 ? "higher" : "lower"} than these answers suggest, as ${reason}.`;
}

// A step's chance is for one question, and the count beside it is for the whole skill.
function whyStepChance(cell, question, chance) {
  if (!cell?.latest) return "";
  const share = cell.latestRight / cell.latest, gap = chance / 100 - share;
  if (Math.abs(gap) < WIDE_GAP) return "";
  const [right, tried] = question.everybody;
  const side = `That is ${gap > 0 ? "higher" : "lower"} than their answers suggest, as it also counts`;
  if ((right / tried - share) * gap > 0) return `${side} how others did: ${percent(right, tried)} got it right the first time.`;
  return `${side} all of their other answers, and allows for luck.`;
}

// What a teacher should know before trusting a learner's answers on a skill.
function cautions(cell, answers) {
  if (!cell) return [];
  const doubted = latestOn(cell.skill, answers).filter((answer) => answer.question?.doubted).length;
  return [
    cell.day >= 0 ? `Last answered${data.hasSkills ? " on this skill" : ""} ${data.days[cell.day]}.` : "",
    doubted ? `The key is in doubt for ${doubted} of the answers counted.` : "",
  ];
}

function skillNotes(cell, answers) {
  const earlier = cell.answers - cell.latest;
  const leftOut = data.byAttempt ? "Only the best attempt counts." : `The level leaves out ${counted(earlier, "earlier answer")} (${cell.right - cell.latestRight} right).`;
  return [
    whyLevel(cell, latestOn(cell.skill, answers))[1],
    earlier ? leftOut : "",
    whyChance(cell, answers),
    ...cautions(cell, answers),
  ];
}

function note(sentences) {
  const words = sentences.filter(Boolean).join(" ");
  return words ? make("p", { class: "note small quiet" }, words) : [];
}
