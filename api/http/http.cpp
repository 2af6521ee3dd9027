#include "api/http/http.h"

#include "api/net/url.h"

namespace podkeeper::api {
namespace {

std::string_view first_named(const Headers& entries, std::string_view name) {
  const auto found = entries.lower_bound(name);
  return found == entries.end() || found->first != name ? std::string_view{} : found->second;
}

}  // namespace

std::optional<bool> parse_flag(std::string_view text) {
  const std::string word = lower_case(text);
  if (has_word("true t 1", word)) return true;
  return has_word("false 0", word) ? std::optional{false} : std::nullopt;
}

std::string_view Request::parameter(std::string_view name) const { return first_named(query, name); }

std::string_view Request::header(std::string_view name) const { return first_named(headers, name); }

std::string Request::target() const {
  std::string text = url_escape(path, "/");
  char separator = '?';
  for (const auto& [name, value] : query)
    text += std::exchange(separator, '&') + url_escape(name) + "=" + url_escape(value);
  return text;
}

void Request::set_target(std::string_view target) {
  const auto mark = target.find('?');
  path = unescape_path(target.substr(0, mark));
  if (mark != std::string_view::npos) query.merge(parse_query(target.substr(mark + 1)));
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
