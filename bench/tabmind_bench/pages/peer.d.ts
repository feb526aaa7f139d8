/** What the benchmark asks of a peer's page. */

export interface Question {
  messages?: object[];
  /** In place of messages, with no template. */
  prompt?: string;
  tokens: number;
  sample?: boolean;
  cache: "none" | "new" | "kept";
  /** A reply that the model is made to give. */
  script: number[];
}

export interface Answer {
  text: string;
  tokens: number;
  /** When the question came, on the page's clock. `times` count from there. */
  asked: number;
  times: number[];
}
