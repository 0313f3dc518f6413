import { Composer, type CST, type Document, Lexer, LineCounter, Parser, type YAMLError } from 'yaml';
import { limits } from './limits.js';
import { type Place, problemAt } from './place.js';

export type ParsedYaml = { documents: Document.Parsed[]; placeOf(offset: number): Place };

export const tooDeep = `this is nested deeper than the limit of ${limits.nesting} levels.`;
export const tooManyValues = `the file holds more than the limit of ${limits.values} values. Split it.`;

/** The parser's stack also holds the document and the scalar that it is reading. */
const maxParserDepth = limits.nesting + 2;
/** A value comes with a few separators and spaces. */
const maxLexemes = limits.values * 6;

/** Lexing alone is several times quicker than parsing, and keeps nothing. */
function checkValueCount(text: string, file: string): void {
  let lexemes = 0;
  for (const _ of new Lexer().lex(text)) {
    if (++lexemes > maxLexemes) throw problemAt(file, tooManyValues);
  }
}

/** Mistakes that the parser's own message does not name, most of them left by pasting from a page or a chat. */
const commonMistakes: [RegExp, string][] = [
  [/^\s*```/, 'Remove the Markdown fence'],
  [/^\s*\/[/*]/, 'A comment starts with "#"'],
  [/\u00a0/, 'This line has a no-break space: type an ordinary one'],
  [/^\s*cron:\s+[*@]/, 'Put the cron line in quotes'],
  [/[:,[-]\s*\*\s*(?:[,\]}#]|$)/, 'Put the wildcard in quotes: "*"'],
];

function explain({ code, message, pos: [offset] }: YAMLError, text: string): string {
  // The parser's message has the tag, which may be a password.
  if (code === 'TAG_RESOLVE_FAILED')
    return 'This tag is unknown. If it is text that begins with "!", put it in quotes';
  const [line = ''] = text.slice(text.lastIndexOf('\n', offset - 1) + 1).split('\n', 1);
  return commonMistakes.find(([pattern]) => pattern.test(line))?.[1] ?? message;
}

export function parseYaml(text: string, file: string): ParsedYaml {
  checkValueCount(text, file);
  const lines = new LineCounter();
  const placeOf = (offset: number): Place => `${file}:${lines.linePos(offset).line}`;

  // Feeding the parser by hand lets the limit stop it before the composer recurses that deep.
  function* tokens(): Generator<CST.Token> {
    const parser = new Parser(lines.addNewLine);
    lines.addNewLine(0);
    for (const lexeme of new Lexer().lex(text)) {
      yield* parser.next(lexeme);
      if (parser.stack.length > maxParserDepth) throw problemAt(placeOf(parser.offset), tooDeep);
    }
    yield* parser.end();
  }

  const documents: Document.Parsed[] = [];
  // The library's search for repeated keys takes quadratic time; they are looked for later.
  for (const document of new Composer({ uniqueKeys: false }).compose(tokens(), true, text.length)) {
    // An unknown tag is only a warning to the library, which then drops it: `!important` would read as "".
    const [problem] = [
      ...document.errors,
      ...document.warnings.filter(({ code }) => code === 'TAG_RESOLVE_FAILED'),
    ];
    if (problem)
      throw problemAt(placeOf(problem.pos[0]), `this is not valid YAML or JSON: ${explain(problem, text)}.`);
    documents.push(document);
  }
  return { documents, placeOf };
}
