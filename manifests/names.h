// Kubernetes' rules for names. Each returns what is wrong with one, or nothing.
#pragma once

#include <string_view>

namespace podkeeper::manifests {

using NameRule = std::string_view (*)(std::string_view);

std::string_view dns_label_fault(std::string_view name);
std::string_view dns_subdomain_fault(std::string_view name);
std::string_view qualified_name_fault(std::string_view name);
std::string_view label_value_fault(std::string_view value);
std::string_view port_name_fault(std::string_view name);
std::string_view variable_name_fault(std::string_view name);
std::string_view header_name_fault(std::string_view name);

}  // namespace podkeeper::manifests
