// Kubernetes' rules for names. Each returns what is wrong with a name, or an empty string.
#pragma once

#include <string_view>

namespace podkeeper::manifests {

using NameRule = std::string_view (*)(std::string_view);

std::string_view dns_label_problem(std::string_view name);
std::string_view dns_subdomain_problem(std::string_view name);
std::string_view qualified_name_problem(std::string_view name);
std::string_view label_value_problem(std::string_view value);
std::string_view port_name_problem(std::string_view name);
std::string_view variable_name_problem(std::string_view name);
std::string_view service_name_problem(std::string_view name);
std::string_view search_domain_problem(std::string_view name);
std::string_view sysctl_name_problem(std::string_view name);
std::string_view address_range_problem(std::string_view range);
std::string_view data_key_problem(std::string_view key);
std::string_view ip_address_problem(std::string_view address);
// A path that stays inside the directory that it is relative to.
std::string_view inner_path_problem(std::string_view path);
std::string_view host_path_problem(std::string_view path);
std::string_view header_name_problem(std::string_view name);

}  // namespace podkeeper::manifests
