"""The page's engine with no Python above it."""

# Evaluated in the worker. It streams the tiny model's weights, as a load does with a large model's.
OPEN_ENGINE = """globalThis.openTiny = async (precision, graph) => {
  const {openEngine} = await import(new URL("engine/engine.js", location.href));
  const get = async path => (await fetch(`/models/tiny/${path}`)).blob();
  const manifest = JSON.parse(await (await get(precision === "cpu" ? "manifest.cpu.json" : "manifest.json")).text());
  const config = JSON.parse(await (await get("config.json")).text());
  const shards = new Map(await Promise.all(manifest.shards.map(async path => [path.slice(5), await get(path)])));
  const shape = {kvHeads: config.num_key_value_heads, headSize: config.head_dim};
  const settings = {precision, capacity: 300, capture: precision !== "cpu", readWhole: false, ...shape};
  return openEngine(graph ?? await get(manifest.graph), shards, settings);
}; 0"""
