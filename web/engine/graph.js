/** What a graph takes and gives, read from the graph itself. */

/** @import {InferenceSession} from "onnxruntime-web" */
/** @typedef {InferenceSession.TensorValueMetadata} Port */

const MAX_ROWS = 32;

/** @param {readonly InferenceSession.ValueMetadata[]} values */
const tensors = (values) => values.filter((value) => value.isTensor);

/** @param {Port} port */
const isPast = (port) => port.name.startsWith("past_key_values.");

/** @param {InferenceSession} session */
export function readPorts(session) {
  const inputs = tensors(session.inputMetadata);
  const logits = tensors(session.outputMetadata).find((port) => port.name === "logits");
  if (!logits) throw new Error("The model's graph has no output named logits.");
  return {
    logits,
    cache: inputs.filter(isPast).map((past) => ({ past, present: past.name.replace("past_key_values", "present") })),
    others: inputs.filter((port) => !isPast(port)),
    meetsContract: session.inputNames.includes("seqlens_k"),
    maxRows: session.inputNames.includes("logit_positions") ? MAX_ROWS : 1,
  };
}

/**
 * The value of an input other than the cache.
 * @param {Port} port
 * @param {number[]} tokens
 * @param {number} position
 * @param {number} rows how many of the last tokens get logits
 * @returns {{values: number[], dims: number[]}}
 */
export function inputFor(port, tokens, position, rows) {
  const total = position + tokens.length;
  /** @param {number[]} values */
  const row = (values) => ({ values, dims: [1, values.length] });
  /** @param {number} value */
  const single = (value) => ({ values: [value], dims: port.shape.map(() => 1) });
  switch (port.name) {
    case "input_ids":
      return row(tokens);
    case "seqlens_k":
      return single(total - 1);
    case "total_sequence_length":
      return single(total);
    case "logit_positions":
      return { values: Array.from({ length: rows }, (_, row) => tokens.length - rows + row), dims: [rows] };
    case "num_logits_to_keep":
      return single(1);
    case "attention_mask":
      return row(Array(total).fill(1));
    case "position_ids":
      return row(tokens.map((_, index) => position + index));
    default:
      throw new Error(`The model's graph has an input that Tabmind doesn't know: ${port.name}.`);
  }
}
