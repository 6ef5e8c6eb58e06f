/** Jest runs this in its ES module mode, in jsdom. */

import { MarkerTermination } from "haltwise";

test("a marker is found", () => {
  expect(new MarkerTermination("完成").check({ source: "writer", content: "完成" }).outcome).toBe("completed");
});
