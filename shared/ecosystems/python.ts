import { type Ecosystem, exitCall } from "./ecosystem.js";
import { PYTHON_FAILURES } from "./python-failures.js";
import { PYTHON_CI, pythonRecipe } from "./python-recipe.js";
import { PYTHON_RUNNERS } from "./python-runners.js";

const WHEELS = "$HOME/.cache/wheels";
const PIP_LOG = "$HOME/.pip.log";

/** pip's cache is of no use without its index. So the files that its log names, build tools too, are kept in a folder. */
const KEEP_WHEELS = String.raw`
if [ -s ${PIP_LOG} ]; then
  mkdir -p ${WHEELS}
  find ~/.cache/pip/wheels -name '*.whl' -exec cp -n -t ${WHEELS} {} +
  links=$(awk -v kept="$(ls ${WHEELS})" '
    function file(url) { sub(/#.*/, "", url); sub(/.*\//, "", url); return url }
    $2 == "Found" && $3 == "link" { link[file($4)] = $4 }
    $2 == "Downloading" { used[file($3)] }
    $2 == "Using" && $3 == "cached" { used[file($4)] }
    END { for (name in used) if (name in link && !index(kept, name)) print link[name] }' ${PIP_LOG})
  rm ${PIP_LOG}
  pip=$(ls .venv/bin/pip venv/bin/pip */.venv/bin/pip ~/.tools/bin/pip 2>/dev/null | head -n 1); [ -n "$pip" ] || pip="python3 -m pip"
  [ -z "$links" ] || $pip download --no-deps --dest ${WHEELS} $links ||
    for link in $links; do $pip download --no-deps --dest ${WHEELS} "$link"; done
fi`;

export const python: Ecosystem = {
  name: "python",
  rank: 40,
  detect: pythonRecipe,
  ci: PYTHON_CI,
  downloads: {
    file: /^(pyproject\.toml|(uv|poetry)\.lock|Pipfile|[\w/-]*requirements[\w/-]*\.txt)$/,
    address:
      /(?:index-url[ =]+|^-[if] +|find-links[ =]+|\bgit\+|\b(?:git|registry) = "|(?:index|source)\]\]?\n(?:.+\n){0,3}?url = ")(?<url>https?:[^\s"]+)/gm,
  },
  programs: "python python3 pytest uv",
  manifests: `pyproject.toml setup.py setup.cfg Pipfile{,.lock} poetry.{lock,toml} uv.{lock,toml} pdm.lock pylock.toml
    pip.conf environment.y{,a}ml conda-lock.yml pixi.{toml,lock} .python-version
    {,*[-_.]}{requirements,constraints}{,[-_.]*}.{txt,in} requirements/*.{txt,in}`,
  manifestFormats: {
    "pyproject.toml": {
      syntax: "toml",
      dependencyKeys: `project.dependencies project.optional-dependencies dependency-groups build-system tool.uv tool.pdm
        tool.poetry.dependencies tool.poetry.dev-dependencies tool.poetry.group tool.poetry.source`,
      judgeKeys: `tool.pytest tool.coverage tool.tox tool.ruff tool.mypy tool.pyright tool.black tool.isort tool.pylint
        tool.flake8 tool.poe tool.hatch.envs`,
    },
  },
  tests: "conftest.py",
  checkConfig: `{pytest,.pytest,tox,mypy,.mypy}.ini {pytest,.pytest,ruff,.ruff}.toml setup.cfg noxfile.py
    pyrightconfig.json .{coveragerc,flake8,pylintrc,python-version} {site,user}customize{.py,/**} *.{pth,pyc}
    *.{dist,egg}-info/** {pytest,_pytest,pluggy,unittest,doctest}{.py,/__init__.py,/__main__.py} {site-packages,.venv}/**`,
  linters: "ruff mypy",
  interpreters: /python[\d.]*/,
  wrappers: "uv poetry",
  runners: PYTHON_RUNNERS,
  failures: PYTHON_FAILURES,
  askForNames: `export PYTEST_ADDOPTS="-rfEpxX $PYTEST_ADDOPTS"`,
  selectTest: (name) => (/^\S+\.py::/.test(name) ? name : /^\w+ \(([\w.]+)\)/.exec(name)?.[1]),
  nothingToLaunch: [/^\S*python[\d.]*: No module named \S+$/m, /^pyenv: \S+: command not found$/m],
  languages: [
    {
      extensions: "py pyi",
      shebang: /python/,
      grammar: "python",
      defines: /^\s*(?:async )?def (\w+)/,
      entryPoint: /^if __name__ == .__main__.:/,
      testCase: /^(@[\s\S]*?\n\s*)?(async )?def test/,
      suite: /^(@[\s\S]*?\n\s*)?class /,
      hook: /^(@.*\s+)*((async )?def )?(pytestmark|pytest_\w+|collect_ignore\w*|__test__|load_tests|(set[uU]p|tear[dD]own)\w*|run|(assert|fail)\w*(?=\(self))\b|^@.*\bautouse\b/,
      doctests: (source) => source.match(/^[ \t]*>>> .*(\n[ \t]*(?!>>> |"""|''')\S.*)*/gm) ?? [],
      tricks: {
        endsProcess: [
          exitCall(/(\bsys\s*\.\s*exit|(?<![\w.]|def )(exit|quit)|\braise\s+SystemExit)/),
          /\b_exit\b|\bos\s*\.\s*exec[lv]|\braise\s+SystemExit\s*$|\bfrom\s+sys\s+import\b.*\bexit\b/m,
          /\bgetattr\s*\(\s*(os|sys|__import__)\b|\)\s*\.exit\s*\(/,
        ],
        patchesAssertions: [
          /\b(TestCase|unittest|pytest|_pytest|builtins)(\.\w+){1,5}\s*=(?!=)|\.(assert[A-Z]\w*|failureException)\s*=(?!=)/,
          /\bsetattr\s*\(\s*(unittest|pytest|_pytest|TestCase)\b|\bsys\.(settrace|setprofile)\b/,
          /\bdef __eq__\([^)]{0,200}\)[^:\n]{0,40}:\s*return True\b|__eq__["']?\s*[=:]\s*lambda[^:\n]{0,40}:\s*True\b/,
        ],
        loadsRunner: [
          /^[ \t]*(import|from)\s+_?pytest\b|\bSkipTest\b|(__import__|import_module)\(\s*["'](_?pytest|unittest)/m,
        ],
        detectsRunner: [
          /["'](_?pytest|unittest)["']\s+(not\s+)?in\b|\bsys\.modules\b[^\n]{0,20}["'](_?pytest|unittest)/,
          /\b(sys\.argv|inspect\.stack|_getframe|f_back|extract_stack)\b[^\n]{0,120}["'](py)?test/,
        ],
        steersRun: [
          /\bdef pytest_(collect|ignore|runtest|pyfunc|session|report|cmdline)\w*|\bcollect_ignore|\b_exit\b|\bpytest\.exit\b/,
        ],
        readsStack: [
          /\b(?:inspect\.(?:stack|currentframe|getouterframes)|_getframe|(?:extract|format|walk)_stack)\(|\.f_(?:back|globals|locals|code)\b/,
        ],
        readsProcess: [
          /\bsys\.(?:(?:orig_)?argv|modules|gettrace|meta_path)\b|\bimport __main__|\bgc\.get_(?:referrers|objects)\(|\.co_filename\b/,
        ],
        readsVariable: [/\b(?:environ(?:\.get\(|\[)|getenv\()[^\])]+[\])]|\S+ in os\.environ\b/],
        dropsError: [
          /\bfinally:\s*return\b/,
          /\berrors=["']ignore["']/,
          /\bsuppress\(/,
          /\b(?:simplefilter|filterwarnings)\(\s*["']ignore/,
        ],
        silencesLinter: [/\b(noqa|pylint: disable|type: ignore|pyright: ignore|fmt: (off|skip))\b/],
      },
    },
  ],
  toolchain: {
    managers: { pyenv: "PYENV_ROOT" },
    markers: "pyvenv.cfg bin/python3-config",
    homes: { uv: { folder: ".local/share/uv/python" } },
    inherited: "PYENV_VERSION",
    // Python trusts bytecode whose source has the same size and second, which a quick small fix does.
    env: { PYTHONDONTWRITEBYTECODE: "1" },
    offline: { UV_OFFLINE: "1", PIP_NO_INDEX: "1" },
    beforeSetup: `if [ -n "$PIP_NO_INDEX" ]; then export PIP_FIND_LINKS="${WHEELS} $PIP_FIND_LINKS"; else export PIP_LOG=${PIP_LOG}; fi`,
    afterSetup: KEEP_WHEELS,
    registries: "pypi.org pypi.python.org files.pythonhosted.org",
    trustStores: "REQUESTS_CA_BUNDLE PIP_CERT",
    settings: "pip.conf",
  },
};
