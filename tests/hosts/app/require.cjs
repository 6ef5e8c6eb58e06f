const required = require("haltwise");

// A team accepts only conditions of its own copy of the package, so this mixture works only if there is one.
Promise.all([import("./conversation.js"), import("haltwise")])
  .then(([{ converse }, { RoundRobinTeam }]) => converse({ ...required, RoundRobinTeam }, process.argv[2]))
  .then(console.log);
