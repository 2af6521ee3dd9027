#include "runtime/dns/zone.h"

#include <algorithm>
#include <memory>
#include <random>

#include "base/text.h"

// Last, since it defines `bool` for C unless told otherwise.
#define HAVE_STDBOOL_H 1
#include <ldns/ldns.h>

namespace podkeeper::runtime {
namespace {

// Asking again costs next to nothing, and a name that has moved or has just been made must be found.
constexpr std::uint32_t kSecondsToLive = 1;
constexpr int kMostAliases = 8;
constexpr std::size_t kPlainDatagram = 512;
constexpr std::size_t kLargestDatagram = 1232;
constexpr std::size_t kLargestTcpAnswer = 65535;
constexpr std::string_view kReverseDomain = ".in-addr.arpa";

using Packet = std::unique_ptr<ldns_pkt, decltype(&ldns_pkt_free)>;
template <class T>
using Allocated = std::unique_ptr<T, decltype(&std::free)>;

Packet decode(const std::string& bytes) {
  ldns_pkt* packet = nullptr;
  const auto status = ldns_wire2pkt(&packet, reinterpret_cast<const std::uint8_t*>(bytes.data()), bytes.size());
  return {status == LDNS_STATUS_OK ? packet : nullptr, ldns_pkt_free};
}

std::string encode(const ldns_pkt* packet) {
  std::uint8_t* bytes = nullptr;
  std::size_t size = 0;
  if (ldns_pkt2wire(&bytes, packet, &size) != LDNS_STATUS_OK) return "";
  return {reinterpret_cast<const char*>(Allocated<std::uint8_t>{bytes, std::free}.get()), size};
}

std::string name_in(const ldns_rr* record) {
  const Allocated<char> text{ldns_rdf2str(ldns_rr_owner(record)), std::free};
  std::string name = lower_case(text ? text.get() : ".");
  name.pop_back();
  return name;
}

}  // namespace

// One query with one question, and its reply in the making.
class Zone::Exchange {
 public:
  explicit Exchange(const ldns_pkt* query) : query_{query}, question_{ldns_rr_list_rr(ldns_pkt_question(query), 0)} {
    ldns_pkt_set_id(reply_.get(), ldns_pkt_id(query));
    ldns_pkt_set_qr(reply_.get(), true);
    ldns_pkt_set_rd(reply_.get(), ldns_pkt_rd(query));
    ldns_pkt_set_ra(reply_.get(), true);
    if (ldns_pkt_edns(query)) ldns_pkt_set_edns_udp_size(reply_.get(), kLargestDatagram);
    ldns_pkt_push_rr(reply_.get(), LDNS_SECTION_QUESTION, ldns_rr_clone(question_));
  }

  std::string name() const { return name_in(question_); }
  void fail() { ldns_pkt_set_rcode(reply_.get(), LDNS_RCODE_SERVFAIL); }

  // Returns the name that this one is an alias of, if that is to be looked up next.
  std::string look_up(const Zone& zone, const std::string& name) {
    ldns_pkt_set_aa(reply_.get(), true);
    std::vector<const NameRecord*> found;
    for (auto [entry, end] = zone.records_.equal_range(name); entry != end; ++entry) {
      const NameRecord& record = entry->second;
      if (type() == LDNS_RR_TYPE_ANY || type() == ldns_get_rr_type_by_name(record.type.c_str())) {
        found.push_back(&record);
      } else if (record.type == "CNAME") {
        add(LDNS_SECTION_ANSWER, record);
        return record.data.substr(0, record.data.size() - 1);
      }
    }
    // Most clients take the first.
    std::ranges::shuffle(found, std::minstd_rand{std::random_device{}()});
    for (const NameRecord* record : found) add(LDNS_SECTION_ANSWER, *record);
    if (!found.empty()) return "";
    if (!zone.names_.contains(name)) ldns_pkt_set_rcode(reply_.get(), LDNS_RCODE_NXDOMAIN);
    add(LDNS_SECTION_AUTHORITY, {name.ends_with(kReverseDomain) ? std::string{kReverseDomain.substr(1)} : zone.domain_,
                                 "SOA", "ns hostmaster 1 3600 600 86400 " + std::to_string(kSecondsToLive)});
    return "";
  }

  // A stub resolver follows no alias by itself.
  void follow(const std::string& name, const Upstream& upstream) {
    ldns_pkt* made = nullptr;
    if (ldns_pkt_query_new_frm_str(&made, name.c_str(), type(), LDNS_RR_CLASS_IN, LDNS_RD) != LDNS_STATUS_OK)
      return fail();
    const Packet query{made, ldns_pkt_free};
    ldns_pkt_set_random_id(made);
    ldns_pkt_set_edns_udp_size(made, kLargestDatagram);
    const Packet found = decode(upstream(encode(made)));
    if (!found) return fail();
    ldns_pkt_set_rcode(reply_.get(), ldns_pkt_get_rcode(found.get()));
    ldns_pkt_set_tc(reply_.get(), ldns_pkt_tc(found.get()));
    const ldns_rr_list* records = ldns_pkt_answer(found.get());
    for (std::size_t index = 0; index < ldns_rr_list_rr_count(records); ++index)
      ldns_pkt_push_rr(reply_.get(), LDNS_SECTION_ANSWER, ldns_rr_clone(ldns_rr_list_rr(records, index)));
  }

  // As many records as fit: a client that will not ask again over TCP can still use them.
  std::string finish(bool is_stream) {
    const std::size_t offered =
        std::clamp<std::size_t>(ldns_pkt_edns_udp_size(query_), kPlainDatagram, kLargestDatagram);
    ldns_rr_list* records = ldns_pkt_answer(reply_.get());
    while (true) {
      std::string bytes = encode(reply_.get());
      const std::size_t count = ldns_rr_list_rr_count(records);
      if (bytes.size() <= (is_stream ? kLargestTcpAnswer : offered) || count == 0) return bytes;
      while (ldns_rr_list_rr_count(records) > count * 3 / 4) ldns_rr_free(ldns_rr_list_pop_rr(records));
      ldns_pkt_set_ancount(reply_.get(), ldns_rr_list_rr_count(records));
      ldns_pkt_set_tc(reply_.get(), true);
    }
  }

 private:
  ldns_rr_type type() const { return ldns_rr_get_type(question_); }

  void add(ldns_pkt_section section, const NameRecord& record) {
    const std::string line = record.name + ". IN " + record.type + " " + record.data;
    ldns_rr* made = nullptr;
    if (ldns_rr_new_frm_str(&made, line.c_str(), kSecondsToLive, nullptr, nullptr) == LDNS_STATUS_OK)
      ldns_pkt_push_rr(reply_.get(), section, made);
  }

  const ldns_pkt* query_;
  const ldns_rr* question_;
  Packet reply_{ldns_pkt_new(), ldns_pkt_free};
};

Zone::Zone(const NetworkPlan& plan)
    : domain_{plan.domain}, ranges_{plan.topology.cluster_range, plan.topology.service_range}, names_{domain_} {
  for (const NameRecord& record : plan.records) {
    records_.emplace(record.name, record);
    for (std::string name = record.name; names_.insert(name).second;) name.erase(0, name.find('.') + 1);
  }
}

bool Zone::is_ours(const std::string& name) const {
  if (!name.ends_with(kReverseDomain)) return ("." + name).ends_with("." + domain_);
  const auto reversed = Ipv4::parse(name.substr(0, name.size() - kReverseDomain.size()));
  return reversed && std::ranges::any_of(ranges_, [&](const Ipv4Range& range) {
           return range.contains({__builtin_bswap32(reversed->bits)});
         });
}

std::optional<std::string> Zone::answer(const std::string& query, bool is_stream, const Upstream& upstream) const {
  const Packet asked = decode(query);
  if (!asked || ldns_pkt_qr(asked.get()) || ldns_pkt_get_opcode(asked.get()) != LDNS_PACKET_QUERY ||
      ldns_rr_list_rr_count(ldns_pkt_question(asked.get())) != 1)
    return "";
  Exchange exchange{asked.get()};
  std::string name = exchange.name();
  int hops = 0;
  for (; hops < kMostAliases && !name.empty() && is_ours(name); ++hops) name = exchange.look_up(*this, name);
  if (hops > 0 && name.empty()) return exchange.finish(is_stream);
  if (!upstream) return std::nullopt;
  if (hops == 0) {
    if (std::string reply = upstream(query); !reply.empty()) return reply;
  }
  hops == 0 || is_ours(name) ? exchange.fail() : exchange.follow(name, upstream);
  return exchange.finish(is_stream);
}

}  // namespace podkeeper::runtime
