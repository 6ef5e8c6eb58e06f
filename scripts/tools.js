/** Finds or installs what the build and the tests need. Tools go to a per-user cache that every clone shares. */

import { existsSync, mkdirSync, readFileSync, renameSync, rmSync, statSync } from "node:fs";
import { homedir } from "node:os";
import { delimiter, join } from "node:path";
import { announce, attempt, fail, output, root, run, which } from "./shell.js";

export const cache = join(process.env.XDG_CACHE_HOME || join(homedir(), ".cache"), "haltwise");

/** Installs the npm packages of the project, or of one of its folders, unless they are newer than the lock file. */
export function needPackages(folder = root) {
  const changed = (file) => statSync(join(folder, file), { throwIfNoEntry: false })?.mtimeMs ?? 0;
  if (changed("node_modules/.package-lock.json") >= changed("package-lock.json")) return;
  announce("Installing npm packages");
  // Under `prepare`, npm hands down the flags of the command that led here, such as `npm pack --dry-run`.
  const inherited = ["--dry-run=false", "--global=false", "--include=dev", "--include=optional"];
  run("npm", ["ci", "--ignore-scripts", ...inherited], { cwd: folder, stdio: ["ignore", 2, 2] });
}

/** Rust for WebAssembly, and the wasm-bindgen that matches the crate's. */
export function needCompiler() {
  const libraries = output("rustc", ["--print", "target-libdir", "--target", "wasm32-unknown-unknown"]);
  if (!libraries) fail("Rust is not installed. Get it from https://rustup.rs and run this again.");
  if (!existsSync(libraries)) needFromRustup("target", "wasm32-unknown-unknown");
  const [, version] = readFileSync(join(root, "Cargo.toml"), "utf8").match(/^wasm-bindgen = "=(.+)"/m);
  needProgram("wasm-bindgen", version, (home) => {
    const target = join(home, "target");
    const locked = ["--locked", "--manifest-path", "scripts/wasm-bindgen/Cargo.toml"];
    run("cargo", ["build", "--package", `wasm-bindgen-cli@${version}`, ...locked, "--target-dir", target]);
    mkdirSync(join(home, "bin"), { recursive: true });
    // The command comes last, since it is the sign that the installation is whole.
    for (const program of ["wasm-bindgen-test-runner", "wasm-bindgen"]) {
      const file = process.platform === "win32" ? `${program}.exe` : program;
      renameSync(join(target, "debug", file), join(home, "bin", file));
    }
    rmSync(target, { recursive: true });
  });
}

export function needLinters() {
  if (!output("cargo", ["fmt", "--version"])) needFromRustup("component", "rustfmt");
  if (!output("cargo", ["clippy", "--version"])) needFromRustup("component", "clippy");
}

/** wasm-pack, with Chromium, Firefox and their drivers. */
export function needBrowserTests() {
  const missing = Object.values(BROWSER_PROGRAMS).filter((program) => !which(...program.names));
  if (missing.length > 0) needFromSystem(missing);
  needCrate("wasm-pack", "0.15.1");
  if (!which("geckodriver")) needCrate("geckodriver", "0.37.1");
}

/** The path of Chromium or Chrome, which is installed if need be. */
export function needChromium() {
  const { chromium } = BROWSER_PROGRAMS;
  if (!which(...chromium.names)) needFromSystem([chromium]);
  return which(...chromium.names);
}

/** The path of redis-server, which is installed if need be. */
export function needRedis() {
  const redis = { names: ["redis-server", "valkey-server"], apt: "redis-server", brew: "redis" };
  if (!which(...redis.names)) needFromSystem([redis]);
  return which(...redis.names);
}

/** The path of a Python that has AutoGen, the peer that the benchmarks measure. */
export function needAutoGen() {
  const [, version] = readFileSync(join(root, "benches/requirements.txt"), "utf8").match(/^autogen-agentchat==(\S+)/m);
  const home = join(cache, `autogen-${version}`);
  const python = join(home, "bin/python");
  if (output(python, ["-c", "import autogen_agentchat"]) !== undefined) return python;
  announce(`Installing AutoGen ${version} into ${home}`);
  if (!attempt("python3", ["-m", "venv", home]))
    fail("The benchmarks need Python 3.10 or later, with its venv module.");
  run(python, ["-m", "pip", "install", "--quiet", "--no-deps", "--requirement", "benches/requirements.txt"]);
  return python;
}

/** A crate's program, built with the versions in the crate's own lock file. */
function needCrate(crate, version) {
  // A debug build is ready minutes sooner, and is fast enough.
  const install = ["install", crate, "--version", version, "--locked", "--debug"];
  needProgram(crate, version, (home) => run("cargo", [...install, "--root", home]));
}

/** Puts a program on the PATH of this process. If the cache lacks it, `build` makes it in `bin` of the given folder. */
function needProgram(program, version, build) {
  if (output(program, ["--version"])?.split(/\s+/).includes(version)) return;
  const home = join(cache, `${program}-${version}`);
  if (!which(join(home, "bin", program))) {
    announce(`Building ${program} ${version} into ${home} (a few minutes, once for all clones)`);
    build(home);
  }
  process.env.PATH = join(home, "bin") + delimiter + process.env.PATH;
}

const BROWSER_PROGRAMS = {
  chromium: {
    names: [
      process.env.CHROME_BIN || "chromium",
      "chromium-browser",
      "google-chrome",
      "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
    ],
    apt: "chromium",
    brew: "google-chrome",
  },
  chromedriver: { names: ["chromedriver"], apt: "chromium-driver", brew: "chromedriver" },
  firefox: {
    names: ["firefox", "firefox-esr", "/Applications/Firefox.app/Contents/MacOS/firefox"],
    apt: "firefox-esr",
    brew: "firefox",
  },
};

function needFromRustup(kind, name) {
  announce(`Adding Rust's ${name} ${kind}`);
  if (!attempt("rustup", [kind, "add", name])) fail(`Rust lacks its ${name} ${kind}. Run: rustup ${kind} add ${name}`);
}

function needFromSystem(programs) {
  const names = (manager) => programs.map((program) => program[manager]);
  const ask = (command) => fail(`The tests need programs that this script may not install. Run:\n\n  ${command}\n`);
  if (process.platform === "darwin") ask(`brew install ${names("brew").join(" ")}`);
  if (!which("apt-get")) fail(`The tests need these on the PATH: ${programs.map(({ names }) => names[0]).join(", ")}`);
  if (process.getuid() !== 0) ask(`sudo apt-get update && sudo apt-get install ${names("apt").join(" ")}`);
  announce(`Installing ${names("apt").join(", ")}`);
  const env = { ...process.env, DEBIAN_FRONTEND: "noninteractive" };
  run("apt-get", ["update", "-q"], { env });
  run("apt-get", ["install", "-qy", ...names("apt")], { env });
}
