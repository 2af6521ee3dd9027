#include "runtime/process/accounts.h"

#include <algorithm>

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

// A user or group id. The kernel would truncate a larger number, or take it for "no change".
std::optional<unsigned> id_in(std::string_view text) {
  const auto number = parse_integer(text);
  return number >= 0 && number < UINT32_MAX ? std::optional{static_cast<unsigned>(number.value())} : std::nullopt;
}

void add_memberships(std::string_view user, std::string_view table, std::vector<gid_t>& groups) {
  for (const std::string_view line : split(table, '\n')) {
    const Row row = split(line, ':');
    if (row.size() <= kMembers || std::ranges::count(split(row[kMembers], ','), user) == 0) continue;
    if (const auto id = id_in(row[kId])) groups.push_back(*id);
  }
}

}  // namespace

Result<Account> find_account(const Credentials& credentials, const AccountFiles& files) {
  const Row row = find_user(files.passwd, credentials.user);
  const auto id = id_in(row.empty() ? credentials.user : row[kId]);
  if (!id) return Error{"there is no user " + quote(credentials.user) + " in /etc/passwd"};

  Account account{{*id, 0, credentials.groups}};
  Identity& identity = account.identity;
  if (!row.empty()) {
    account.home = row[kHome];
    identity.group = id_in(row[kPrimaryGroup]).value_or(0);
    if (!credentials.only_these_groups) add_memberships(row[kName], files.group, identity.groups);
  }
  identity.group = credentials.group.value_or(identity.group);
  identity.groups.push_back(identity.group);
  std::ranges::sort(identity.groups);
  identity.groups.erase(std::ranges::unique(identity.groups).begin(), identity.groups.end());
  return account;
}

Result<gid_t> find_group(std::string_view group, const AccountFiles& files) {
  std::optional<gid_t> id = id_in(group);
  for (const std::string_view line : split(files.group, '\n')) {
    if (const Row row = split(line, ':'); !id && row.size() > kId && row[kName] == group) id = id_in(row[kId]);
  }
  if (!id) return Error{"there is no group " + quote(group) + " in /etc/group"};
  return *id;
}

}  // namespace podkeeper::runtime
