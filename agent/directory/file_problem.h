#pragma once

#include "manifests/yaml/diagnostic.h"

namespace podkeeper::agent {

struct FileProblem {
  std::string file;
  manifests::Diagnostic diagnostic;

  static void fields(auto& self, auto visit) {
    visit("file", self.file);
    visit("diagnostic", self.diagnostic);
  }
};

}  // namespace podkeeper::agent
