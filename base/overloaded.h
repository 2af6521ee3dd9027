#pragma once

namespace podkeeper {

// One lambda for each alternative of a std::variant.
template <class... Lambdas>
struct Overloaded : Lambdas... {
  using Lambdas::operator()...;
};

}  // namespace podkeeper
