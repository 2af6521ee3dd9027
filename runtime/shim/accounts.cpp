#include "runtime/shim/accounts.h"

#include <algorithm>

#include "base/files.h"
#include "base/text.h"

namespace podkeeper::runtime {
namespace {

// The columns of /etc/passwd, and then of /etc/group.
constexpr std::size_t kName = 0;
constexpr std::size_t kId = 2;
constexpr std::size_t kPrimaryGroup = 3;
constexpr std::size_t kHome = 5;
constexpr std::size_t kMembers = 3;

using Row = std::vector<std::string_view>;

Row find_user(std::string_view passwd, const std::string& user) {
  const std::size_t column = parse_integer(user) ? kId : kName;
  for (const std::string_view line : split(passwd, '\n')) {
    if (Row row = split(line, ':'); row.size() > kHome && row[column] == user) return row;
  }
  return {};
}

void add_memberships(std::string_view user, std::vector<gid_t>& groups) {
  const std::string table = read_file("/etc/group").value_or("");
  for (const std::string_view line : split(table, '\n')) {
    const Row row = split(line, ':');
    if (row.size() <= kMembers || std::ranges::count(split(row[kMembers], ','), user) == 0) continue;
    if (const auto id = parse_integer(row[kId])) groups.push_back(static_cast<gid_t>(*id));
  }
}

}  // namespace

Result<Account> find_account(const Credentials& credentials) {
  const std::string user = credentials.user.empty() ? std::to_string(::geteuid()) : credentials.user;
  const std::string passwd = read_file("/etc/passwd").value_or("");
  const Row row = find_user(passwd, user);
  const auto id = parse_integer(row.empty() ? user : row[kId]);
  if (!id) return Error{"there is no user " + quote(user) + " in /etc/passwd"};

  Account account;
  Identity identity{static_cast<uid_t>(*id), 0, credentials.groups};
  if (!row.empty()) {
    account.home = row[kHome];
    identity.group = static_cast<gid_t>(parse_integer(row[kPrimaryGroup]).value_or(0));
    if (!credentials.only_these_groups) add_memberships(row[kName], identity.groups);
  }
  identity.group = credentials.group.value_or(identity.group);
  identity.groups.push_back(identity.group);
  std::ranges::sort(identity.groups);
  identity.groups.erase(std::ranges::unique(identity.groups).begin(), identity.groups.end());

  const bool own_groups = credentials.group.value_or(::getegid()) == ::getegid() && credentials.groups.empty() &&
                          !credentials.only_these_groups;
  if (identity.user != ::geteuid() || !own_groups) account.identity = std::move(identity);
  return account;
}

}  // namespace podkeeper::runtime
