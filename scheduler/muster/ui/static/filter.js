// Every word must occur in some field. `queue:research` must be the whole of that field.

export function matcher(text) {
  const tests = text.toLowerCase().split(/\s+/).filter(Boolean).map(testOf);
  return (fields) => tests.every((test) => test(fields));
}

function testOf(word) {
  const [, field, value] = word.match(/^(queue|namespace|node|reason|model):(.+)$/) ?? [];
  const lower = (texts) => [texts].flat(2).map((each) => each?.toLowerCase() ?? "");
  if (field) return (fields) => lower(fields[field]).includes(value);
  return (fields) => lower(Object.values(fields)).some((each) => each.includes(word));
}
