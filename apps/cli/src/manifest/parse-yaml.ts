import { Composer, type CST, type Document, Lexer, LineCounter, Parser } from 'yaml';
import { limits } from './limits.js';
import { type Place, problemAt } from './place.js';

export type ParsedYaml = { documents: Document.Parsed[]; placeOf(offset: number): Place };

export const tooDeep = `this is nested deeper than the limit of ${limits.nesting} levels.`;

/** The parser's stack also holds the document and the scalar that it is reading. */
const maxParserDepth = limits.nesting + 2;
/** A value comes with a few separators and spaces. */
const maxLexemes = limits.values * 6;

export function parseYaml(text: string, file: string): ParsedYaml {
  const lines = new LineCounter();
  const placeOf = (offset: number): Place => `${file}:${lines.linePos(offset).line}`;

  // Feeding the parser by hand lets a limit stop it at once, before it has built a huge tree.
  function* tokens(): Generator<CST.Token> {
    const parser = new Parser(lines.addNewLine);
    lines.addNewLine(0);
    let lexemes = 0;
    for (const lexeme of new Lexer().lex(text)) {
      yield* parser.next(lexeme);
      if (parser.stack.length > maxParserDepth) throw problemAt(placeOf(parser.offset), tooDeep);
      if (++lexemes > maxLexemes) {
        throw problemAt(file, `it holds more than the limit of ${limits.values} values. Split it.`);
      }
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
      throw problemAt(placeOf(problem.pos[0]), `this is not valid YAML or JSON: ${problem.message}.`);
    documents.push(document);
  }
  return { documents, placeOf };
}
