// Heavy on templates, to keep a compiler busy; and, once built, heavy on inlined calls.
#include <algorithm>
#include <cstdlib>
#include <deque>
#include <functional>
#include <map>
#include <random>
#include <regex>
#include <set>
#include <sstream>
#include <string>
#include <unordered_map>
#include <variant>
#include <vector>

template <int N> struct Item {
	int number;
	std::string text;
	bool operator<(const Item &other) const
	{
		return std::tie(number, text) < std::tie(other.number, other.text);
	}
};

template <int N> size_t shuffle_about(std::mt19937 &random)
{
	std::vector<Item<N>> items;
	for (int i = 0; i < 200; i++)
		items.push_back({ static_cast<int>(random() % 50), std::to_string(random()) });
	std::stable_sort(items.begin(), items.end());
	std::map<Item<N>, std::variant<int, std::string, Item<N>>> ordered;
	std::unordered_map<std::string, std::deque<Item<N>>> hashed;
	for (const auto &item : items) {
		ordered[item] = item;
		hashed[item.text].push_back(item);
	}
	return ordered.size() + hashed.size();
}

template <int... N> size_t shuffle_all(std::mt19937 &random, std::integer_sequence<int, N...>)
{
	return (shuffle_about<N>(random) + ...);
}

int main(int argc, char **argv)
{
	std::mt19937 random;
	const std::regex pattern("([0-9]+)7([0-9]*)");
	size_t total = 0;
	for (int turns = argc > 1 ? std::atoi(argv[1]) : 1; turns > 0; turns--) {
		std::ostringstream text;
		text << shuffle_all(random, std::make_integer_sequence<int, 5>()) << random();
		total += std::regex_replace(text.str(), pattern, "$2$1").size();
	}
	return total == 0;
}
