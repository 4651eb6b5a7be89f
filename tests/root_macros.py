"""Asking a real ROOT installation."""

import subprocess

import numpy as np

MACRO = """
void formulas(const char *path, const char *name) {
  TFile file(path);
  auto tree = file.Get<TTree>(name);
  std::ifstream in("formulas.txt");
  std::ofstream out("values.txt");
  out.precision(17);
  for (std::string text; std::getline(in, text); out << "\\n") {
    TTreeFormula formula("f", text.c_str(), tree);
    for (Long64_t entry = 0; formula.GetNdim() && entry < tree->GetEntries(); ++entry) {
      tree->LoadTree(entry);
      out << (formula.GetNdata() ? formula.EvalInstance(0) : NAN) << " ";
    }
  }
}
"""


def formula_values(folder, formulas, path, tree):
    """No values for a formula that ROOT refuses."""
    (folder / "formulas.txt").write_text("\n".join(formulas) + "\n")
    (folder / "formulas.C").write_text(MACRO)
    call = f'formulas.C("{path}", "{tree}")'
    subprocess.run(["root", "-l", "-b", "-q", call], cwd=folder, check=True)
    lines = (folder / "values.txt").read_text().splitlines()
    return {text: np.array(line.split(), float) for text, line in zip(formulas, lines, strict=True)}


def run_macro(folder, body, *headers):
    """The numbers that the macro writes to `out`, by line."""
    includes = "".join(f'#include "{header}"\n' for header in headers)
    opening = 'void check() {\nstd::ofstream out("out.txt"); out.precision(17);\n'
    (folder / "check.C").write_text(f"{includes}{opening}{body}\n}}\n")
    subprocess.run(["root", "-l", "-b", "-q", "check.C"], cwd=folder, check=True)
    return np.loadtxt(folder / "out.txt")
