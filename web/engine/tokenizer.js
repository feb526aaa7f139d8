/** The page's side of `tabmind.backend.Tokenizer`. */

import { Tokenizer } from "../vendor/tokenizers.js";

/**
 * Parses tokenizer.json here, as it is too large to hand to Python.
 * @param {Blob} file
 */
export async function readTokenizer(file) {
  const spec = JSON.parse(await file.text());
  /** @type {{id: number}[]} */
  const added = spec.added_tokens;
  const size = Object.keys(spec.model.vocab).length;
  return {
    addedTokens: JSON.stringify(added),
    unusedId: size + added.length,
    /** @param {string} addedTokens JSON that replaces the file's added tokens */
    build(addedTokens) {
      const tokenizer = new Tokenizer({ ...spec, added_tokens: JSON.parse(addedTokens) }, {});
      return {
        /** @param {string} text */
        encode: (text) => Int32Array.from(tokenizer.encode(text, { add_special_tokens: false }).ids),
        /** @param {number[]} ids */
        decode: (ids) =>
          // A model may have more rows than its tokenizer has tokens.
          tokenizer.decode(
            ids.filter((id) => tokenizer.id_to_token(id) !== undefined),
            { clean_up_tokenization_spaces: false },
          ),
        /** JSON, which crosses to Python far quicker than an array of strings. */
        pieces: () => JSON.stringify(Array.from({ length: size }, (_, id) => tokenizer.id_to_token(id) ?? "")),
      };
    },
  };
}
