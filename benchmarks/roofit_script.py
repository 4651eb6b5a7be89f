"""RooFit's extended unbinned fit of a peak over an exponential. Runs in ROOT's Python."""

import json
import sys
import time

import ROOT


def main(path: str, signal: str, backend: str) -> None:
    ROOT.RooMsgService.instance().setGlobalKillBelow(ROOT.RooFit.ERROR)
    mass = ROOT.RooRealVar("mass", "", 5000, 5600)
    mean, width = ROOT.RooRealVar("mean", "", 5275, 5200, 5360), ROOT.RooRealVar("w", "", 18, 5, 50)
    alpha, n = ROOT.RooRealVar("alpha", "", 1.8, 0.2, 6), ROOT.RooRealVar("n", "", 5, 1, 100)
    slope = ROOT.RooRealVar("slope", "", -0.001, -0.1, 0.1)
    s, b = ROOT.RooRealVar("s", "", 8e4, 0, 2e6), ROOT.RooRealVar("b", "", 9e5, 0, 2e6)
    if signal == "gaussian":
        peak = ROOT.RooGaussian("peak", "", mass, mean, width)
    else:
        peak = ROOT.RooCBShape("peak", "", mass, mean, width, alpha, n)
    smooth = ROOT.RooExponential("smooth", "", mass, slope)
    model = ROOT.RooAddPdf("model", "", [peak, smooth], [s, b])
    file = ROOT.TFile.Open(path)
    data = ROOT.RooDataSet("data", "", [mass], Import=file.Get("Events"))
    start = time.perf_counter()
    result = model.fitTo(data, EvalBackend=backend, PrintLevel=-1, Save=True, Offset=True)
    seconds = time.perf_counter() - start
    found = {"fit": seconds, "yield": s.getVal(), "error": s.getError(), "status": result.status()}
    print("RESULT", json.dumps(found))


if __name__ == "__main__":
    main(*sys.argv[1:])
