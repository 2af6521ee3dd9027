#include "api/http/http.h"

#include <fmt/core.h>

#include "base/text.h"

namespace podkeeper::api {
namespace {

std::string_view first_named(const Headers& entries, std::string_view name) {
  const auto found = entries.lower_bound(name);
  return found == entries.end() || found->first != name ? std::string_view{} : found->second;
}

std::string escaped(std::string_view text, std::string_view spared) {
  std::string result;
  for (const char character : text) {
    const auto byte = static_cast<unsigned char>(character);
    const bool is_safe = std::isalnum(byte) != 0 || spared.find(character) != std::string_view::npos;
    result += is_safe ? std::string(1, character) : fmt::format("%{:02X}", byte);
  }
  return result;
}

std::string unescaped(std::string_view text, char plus) {
  std::string result;
  for (std::size_t index = 0; index < text.size(); ++index) {
    const auto byte =
        text[index] == '%' && index + 2 < text.size() ? parse_integer(text.substr(index + 1, 2), 16) : std::nullopt;
    result += byte ? static_cast<char>(*byte) : (text[index] == '+' ? plus : text[index]);
    if (byte) index += 2;
  }
  return result;
}

}  // namespace

std::optional<bool> parse_flag(std::string_view text) {
  const std::string word = lower_case(text);
  if (has_word("true t 1", word)) return true;
  return has_word("false f 0", word) ? std::optional{false} : std::nullopt;
}

std::string_view Request::parameter(std::string_view name) const { return first_named(query, name); }

std::string_view Request::header(std::string_view name) const { return first_named(headers, name); }

std::string Request::target() const {
  std::string text = escaped(path, "/-._");
  char separator = '?';
  for (const auto& [name, value] : query)
    text += fmt::format("{}{}={}", std::exchange(separator, '&'), escaped(name, "-._"), escaped(value, "-._"));
  return text;
}

void Request::set_target(std::string_view target) {
  const auto mark = target.find('?');
  path = unescaped(target.substr(0, mark), '+');
  if (mark == std::string_view::npos) return;
  for (const std::string_view pair : split(target.substr(mark + 1), '&')) {
    const auto equals = std::min(pair.find('='), pair.size());
    query.emplace(unescaped(pair.substr(0, equals), ' '),
                  unescaped(pair.substr(std::min(equals + 1, pair.size())), ' '));
  }
}

Request json_request(std::string method, std::string path, const json::value& body) {
  const char* type = method == "PATCH" ? "application/merge-patch+json" : kJson;
  return {std::move(method), std::move(path), {}, {{"content-type", type}}, to_text(body)};
}

Response json_response(const json::value& body, int status) { return {status, kJson, to_text(body) + "\n"}; }

Result<json::value> document_of(const Result<Response>& response) {
  if (!response) return response.error();
  auto document = parse_json(response->body);
  if (response->status / 100 == 2) return document;
  const std::string message = document ? JsonView{*document}["message"].string() : std::string{trim(response->body)};
  return http_error(message, response->status);
}

}  // namespace podkeeper::api
