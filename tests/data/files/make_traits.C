// Writes what ROOT can store beside plain numbers. Run it here, compiled: root -l -b -q make_traits.C+
#include <Math/Vector2D.h>
#include <Math/Vector3D.h>
#include <Math/Vector4D.h>
#include <ROOT/RNTupleModel.hxx>
#include <ROOT/RNTupleWriter.hxx>
#include <TClonesArray.h>
#include <TEntryList.h>
#include <TFile.h>
#include <TLorentzVector.h>
#include <TSystem.h>
#include <TTree.h>

using namespace ROOT::Math;

struct Track {
  Double32_t turn;     //[-2pi,2pi,14]
  Double32_t wide;     //[0,0,20]
  Double32_t pair[2];  //[-10,10,16]
  Float16_t half;      // in [cm]
  TLorentzVector p4;
};
#ifdef __ROOTCLING__
#pragma link C++ class Track+;
#pragma link C++ class std::vector<Track>+;
#pragma link C++ class std::vector<TLorentzVector>+;
#pragma link C++ class std::vector<ROOT::Math::PtEtaPhiMVector>+;
#endif

// Item j of entry i is 0.71 i + 0.1 j - 1.6, and entry i has i % 3 items in its lists.
void packed() {
  TFile file("packed.root", "RECREATE");
  TTree tree("t", "");
  int n = 0, number = 0;
  Double32_t d[4];
  Float16_t f[4];
  tree.Branch("n", &n);
  for (auto range : {"", "[-10,10,16]", "[-10,10]", "[0,0,10]", "[0,0,20]", "[-2pi,2*pi,14]"}) {
    for (auto [shape, dims] : {std::pair{"one", ""}, {"two", "[2]"}, {"list", "[n]"}, {"rows", "[n][2]"}}) {
      tree.Branch(Form("d%d_%s", number, shape), d, Form("d%d_%s%s/d%s", number, shape, dims, range));
      tree.Branch(Form("f%d_%s", number, shape), f, Form("f%d_%s%s/f%s", number, shape, dims, range));
    }
    number++;
  }
  Track track;
  std::vector<Track> tracks;
  struct { float a[2], b[2]; } arrays;
  tree.Branch("track.", &track);
  tree.Branch("tracks", &tracks);
  tree.Branch("arrays", &arrays, "a[2]/F:b[2]/F");
  for (int i = 0; i < 6; i++) {
    n = i % 3;
    for (int j = 0; j < 4; j++) f[j] = d[j] = 0.71 * i + 0.1 * j - 1.6;
    track = {d[0], d[0], {d[0], d[1]}, f[0], {3, 4, 0, 13}};
    tracks.assign(n, track);
    arrays = {{f[0], f[1]}, {f[2], f[3]}};
    tree.Fill();
  }
  file.Write();
}

// The number in a name is the split level. Entry 6 is at rest, and entry 7 flies along the beam.
void vectors() {
  TFile file("vectors.root", "RECREATE");
  TTree tree("t", "");
  TLorentzVector tlv;
  TVector3 tv3;
  TVector2 tv2;
  PtEtaPhiMVector ptm;
  PtEtaPhiEVector pte;
  PxPyPzMVector xym;
  XYZTVectorF xyt;
  XYZVector xyz;
  RhoEtaPhiVector rho;
  RhoZPhiVector cyl;
  Polar3DVector polar;
  XYVector xy;
  Polar2DVector circle;
  std::vector<TLorentzVector> tlvs;
  std::vector<PtEtaPhiMVector> ptms;
  TClonesArray clones("TLorentzVector");
  for (int level : {0, 1, 99}) {
    auto add = [&](const char *name, auto *object) {
      tree.Branch(Form("%s%d", name, level), object, 32000, level);
    };
    add("tlv", &tlv), add("ptm", &ptm), add("tlvs", &tlvs), add("ptms", &ptms);
    if (level == 1) continue;
    add("tv3_", &tv3), add("tv2_", &tv2), add("pte", &pte), add("xym", &xym), add("xyt", &xyt);
    add("xyz", &xyz), add("rho", &rho), add("cyl", &cyl), add("polar", &polar), add("xy", &xy);
    add("circle", &circle), add("clones", &clones);
  }
  tree.Branch("dotted.", &ptm);
  for (int i = 0; i < 8; i++) {
    tlv.SetPtEtaPhiM(10 + i, 0.5 * i - 1.2, i - 2.5, 5);
    if (i > 5) tlv.SetXYZM(0, 0, 12 * (6 - i), 5);
    tv3 = tlv.Vect();
    tv2.Set(tlv.X(), tlv.Y());
    ptm = PxPyPzEVector(tlv.X(), tlv.Y(), tlv.Z(), tlv.E());
    pte = ptm, xym = ptm, xyt = ptm, xyz = ptm.Vect(), rho = xyz, cyl = xyz, polar = xyz;
    xy = XYVector(tlv.X(), tlv.Y()), circle = xy;
    tlvs.assign(i % 3, tlv);
    ptms.assign(i % 3, ptm);
    clones.Clear();
    for (int j = 0; j < i % 3; j++) new (clones[j]) TLorentzVector(tlv);
    tree.Fill();
  }
  file.Write();
}

void trees() {
  TFile file("trees.root", "RECREATE");
  int key, n;
  float x, y, list[2] = {1, 2};
  auto make = [&](const char *name) {
    auto tree = new TTree(name, "");
    tree->Branch("key", &key);
    tree->Branch("x", &x, "x/F", 200);
    return tree;
  };
  auto fill = [&](TTree *tree, int count = 6) {
    for (int i = 0; i < count; i++) x = y = key = i, n = i % 3, tree->Fill();
    return tree;
  };
  fill(make("weighted"))->SetWeight(0.25);

  for (auto [name, backwards] : {std::pair{"ordered", false}, {"reversed", true}}) {
    auto other = new TTree(name, "");
    other->Branch("key", &key);
    other->Branch("y", &y);
    for (int i = 0; i < 6; i++) key = backwards ? 5 - i : i, y = 10 * key, other->Fill();
    other->BuildIndex("key");
    other->SetWeight(7);
  }

  auto linked = fill(make("linked"));
  linked->SetAlias("twice", "2*x");
  linked->SetAlias("x", "key+1");  // The branch wins.
  linked->AddFriend("ordered");
  linked->Draw(">>chosen", "x > 2", "entrylist");
  linked->SetEntryList(file.Get<TEntryList>("chosen"));  // This is not stored with the tree.

  auto overfilled = make("overfilled");
  auto twice = overfilled->Branch("y", &y);
  for (int i = 0; i < 6; i++) twice->Fill(), overfilled->Fill();
  auto late = fill(make("late"), 3);
  late->Branch("y", &y);
  fill(late, 3);
  make("uncounted")->Branch("y", &y)->Fill();
  fill(make("limited"))->SetMaxEntryLoop(3);
  auto apart = make("apart");
  apart->Branch("y", &y, "y/F", 200)->SetFile("apart.root");
  fill(apart, 200);

  auto memory = make("memory");
  memory->SetDirectory(nullptr);
  memory->Branch("n", &n);
  memory->Branch("list", list, "list[n]/F", 200);
  fill(memory, 200)->Write();
  file.Write();
  gSystem->Unlink("apart.root");
}

// Entry i holds 0.71 i - 3 in every packed field. `late` is added at entry 6.
void rntuple() {
  auto model = ROOT::RNTupleModel::Create();
  auto add = [&](const char *name, auto pack) {
    auto field = std::make_unique<ROOT::RField<float>>(name);
    pack(*field);
    model->AddField(std::move(field));
  };
  add("half", [](auto &field) { field.SetHalfPrecision(); });
  add("truncated", [](auto &field) { field.SetTruncated(20); });
  add("quantized", [](auto &field) { field.SetQuantized(-10, 10, 14); });
  auto ptm = model->MakeField<PtEtaPhiMVector>("ptm");
  auto ptms = model->MakeField<std::vector<PtEtaPhiMVector>>("ptms");
  auto charge = model->MakeField<char>("charge");
  auto charges = model->MakeField<std::vector<char>>("charges");
  auto writer = ROOT::RNTupleWriter::Recreate(std::move(model), "t", "rntuple_traits.root");
  std::shared_ptr<float> late;
  for (int i = 0; i < 12; i++) {
    for (auto name : {"half", "truncated", "quantized"})
      *writer->GetModel().GetDefaultEntry().GetPtr<float>(name) = 0.71 * i - 3;
    *ptm = PtEtaPhiMVector(i, 1, 2, 3);
    ptms->assign(i % 3, *ptm);
    *charge = -i;
    charges->assign(i % 3, -1);
    if (i == 6) {
      auto updater = writer->CreateModelUpdater();
      updater->BeginUpdate();
      late = updater->MakeField<float>("late");
      updater->CommitUpdate();
    }
    if (late) *late = i;
    writer->Fill();
    if (i % 4 == 3) writer->CommitCluster();
  }
}

void make_traits() { packed(), vectors(), trees(), rntuple(); }
