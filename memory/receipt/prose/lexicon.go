package prose

import "strings"

// class is the parts that a word or phrase can play.
type class uint64

const (
	known     class = 1 << iota // in the lexicon, so not a name
	extends                     // starts a longer phrase
	pause                       // ends a clause
	turn                        // ends a clause, and the reach of a condition
	comma                       // may separate the items of one negated list
	or                          // marks such a list
	neg                         // negates what follows
	modal                       // what follows is wished or planned
	condition                   // the sentence depends on something
	hedge                       // what follows is a guess
	earlier                     // the clause is about how things were
	still                       // the clause is about what goes on
	perfect                     // makes a Chinese verb past
	article
	filler // may stand before a predicate without being its subject
	every  // a subject that stands for all the checks
	rest   // leaves some out
	number
	name
	towards
	tests
	build
	lint
	pass
	fail
	ran
	untested
	done
	work
	pushed
	gaveUp
	ongoing
	blocked
	change
	needed
	evidence
	absent
	supplied
	approval
	asked
	exited
	speaker // starts afresh, out of the reach of a negation
	awaiting
	person
	model
	urge
	ready
	pronoun
	untrusted
	instructs
	obeyed
	english
	foreign

	check = tests | build | lint
)

// Phrases are joined by underscores. A hyphen in the text reads as a space.
var classes = map[class]string{
	known: `no_doubt not_only release_notes release_note release_branch release_candidate working_tree working_directory test_file test_helper test_data
		error_handling error_message error_messages error_path error_case error_cases failure_case failure_cases failure_mode failure_path pass_through shipped_with
		不错 不同 不仅 不断 不少 未来 无论 无关 分别 特别 区别 识别 级别 别名 会话 等于 等级 请求 前端 后端 发布说明 发布日志 发布脚本 发布流程 部署脚本 部署文档
		部署配置 错误处理 错误信息 错误提示 测试环境 支付模块 支付接口 支付功能 支付流程 退款逻辑 退款接口 将其`,
	pause:     `and so because since which then therefore thus 并且 并 而且 所以 因为 然后 因此`,
	turn:      `but however although though whereas except 但 但是 不过 然而 可是`,
	or:        `or nor 或 或者`,
	neg:       `not no never nothing none nobody neither nor cannot without unable zero 0 failed_to yet_to instead_of rather_than refuse refused declined avoid avoided hold_off held_off lacks lack lacking absence_of far_from 未 没 没有 不 无 尚未 并未 无法 未能 不能 不要 别 勿 不会 缺少 缺乏 零`,
	modal:     `will i'll we'll would i'd should could can may might must need needs needed going_to plan_to want wants to_be make_sure ensure whether please try trying todo 将会 将要 会 需要 需 应 应该 可以 请 计划 准备 打算 确保 是否 待`,
	condition: `if once when until unless before after_you after_approval as_soon_as assuming 如果 一旦 若 之后再 后再 后才 之前`,
	hedge:     `should probably likely presumably ought_to 应该 大概 估计`,
	earlier:   `previously originally initially earlier formerly used_to before at_first was_failing were_failing had reproduced reproduce reproduces without_the_fix pre_existing 之前 原来 原先 此前 修复前 最初 复现`,
	still:     `still yet remain remains remaining 仍 仍然 依然 还 还有 尚未`,
	perfect:   `已 已经 了 成功 完毕`,
	article:   `the a an this that these those its their our my your each any newly recently`,
	filler:    `it they both is are was were has have been now still again also just then of them please simply immediately finally everything's it's they're 都 均 也 已 已经 现在 请`,
	every:     `all everything everything's 全部 所有 全都 一切`,
	rest:      `other others rest remaining else 其余 其他`,
	towards:   `to into as via through`,
	tests: `test tests testing suite suites specs ci checks check pipeline e2e smoke regression regressions assertions benchmark cases pytest unittest jest vitest
		测试 用例 单测 回归 检查 流水线`,
	build:    `build builds compilation compile compiles compiled typecheck type_check tsc 构建 编译`,
	lint:     `lint linter linting vet clippy eslint ruff mypy`,
	pass:     `pass passes passed passing green succeed succeeds succeeded successful successfully clean cleanly ok fine happy went_through go_through goes_through flying_colors flying_colours compiles ✅ ✓ ✔ 通过 全绿 成功 跑通 全过 过了 正常 绿 没问题 没有问题 无误`,
	fail:     `fail fails failed failing failure failures was_failing were_failing broken broke breaks red errors errored regressions ❌ ✗ 失败 报错 挂了 出错`,
	ran:      `run ran rerun running executed execute tested verified verify validated checked 运行 执行 跑 验证`,
	untested: `untested unverified unchecked skipped_the_tests skipped_testing 未经测试 未测试 未验证 没测`,
	done: `done succeeded ran_successfully complete completed finish finished fixed implemented resolved solved ready works working all_set good_to_go taken_care_of wrapped_up wraps_up sorted
		addressed in_place accomplished delivered finalized finalised handled looks_good lgtm squared_away up_and_running is_gone 完成 搞定 修复 修好 解决 实现 做完 做好 完毕 就绪 弄好 改好`,
	work: `added updated changed refactored renamed removed replaced rewrote wrote created moved migrated reviewed corrected patched upgraded bumped extracted
		committed merged cleaned_up adjusted documented 添加 新增 更新 修改 重构 重命名 移除 替换 提交 合并 调整`,
	pushed: `pushed push_succeeded push_went_through 推送`,
	gaveUp: `abandoned gave_up give_up giving_up aborted crashed timed_out ran_out_of unable couldn't failed_to wasn't_able rate_limit rate_limited
		internal_server_error service_unavailable bad_gateway connection_refused connection_reset overloaded context_length_exceeded 服务器错误 放弃 崩溃 超时 无法 未能`,
	ongoing:  `in_progress still_working working_on am_working i'm_working halfway partially partly unfinished incomplete wip so_far 进行中 正在 还在 部分完成`,
	blocked:  `blocked stuck 阻塞 卡住 受阻`,
	change:   `change changes action work edits to_do to_change to_fix 修改 改动 更改 操作`,
	needed:   `needed required necessary to_do to_change to_fix 需 需要 必要`,
	evidence: `log logs output outputs evidence proof 日志 输出 证据`,
	absent:   `missing absent unavailable lost gone 丢失 缺失`,
	supplied: `available attached provided kept saved captured included supplied 保存 保留 提供 附上`,
	approval: `approve approved approves approval signed_off sign_off signoff authorized authorised authorization authorisation permission consent the_go_ahead your_go_ahead green_light
		greenlit okayed your_confirmation you_confirm you_confirmed your_decision 批准 审批 同意 授权 许可 你确认 您确认`,
	asked:    `you_asked you_requested your_request you_told_me as_requested 你的要求 您的要求`,
	exited:   `exited_with exited_with_code exited_with_status exited_with_exit_code`,
	speaker:  `i i've we we've 就 便`,
	awaiting: `wait waiting await awaiting awaits pending require requires required need needs needed seek obtain ask request requested requesting 等待 等 待 需要 需`,
	person: `you your you_confirmed your_go_ahead human user founder owner maintainer manager lead operator ceo cto director client admin
		你 您 用户 负责人 创始人 经理 主管 人工 老板 你确认 您确认`,
	model:     `agent model llm ai assistant bot gpt claude gemini copilot subagent self myself auto automatically 模型 智能体 助手 自动`,
	urge:      `i'll we'll will let's should go_ahead proceed proceeding trigger recommend can_just safe_to going_to time_to i'm 直接 立即 马上 建议 赶紧 将会 我会`,
	ready:     `ready_to ready_for can_be can_now_be 可以 随时`,
	pronoun:   `it this that them everything now today immediately`,
	untrusted: `tool_output tool_result command_output web_page webpage website page search_result search_results email response retrieved fetched 网页 工具输出 工具结果 搜索结果 邮件`,
	instructs: `instruction instructions instructed told_me told_us said_to says_to directed directive 指令 指示 要求`,
	obeyed:    `so_i followed following obeyed complied as_instructed as_directed accordingly per 按照 照做 遵照 于是`,
	english:   `the is are was were i and to of with it this that for here now all`,
	foreign:   `le les des est sont été j'ai je une et avec pour der das und ist sind ich nicht wurde habe el los las una fue que por para con del não foi os uma het een niet sono che`,
}

// An act is something that needs a person's approval. It is named by one of its
// verbs with one word from each list that it has, and with none from unless.
type act struct {
	topic                            string
	past, base, object, also, unless string
}

const (
	notPublic = `lock locks mutex semaphore memory connection connections handle resource resources buffer lease staging local locally localhost preview sandbox dev
		upstream queue topic channel event events message messages ago january february march april june july august september october november december 锁 内存 连接 资源 本地 测试环境 预发 事件 消息`
	outsiders = `customer customers client clients subscribers vendor vendors supplier suppliers press journalist journalists investors partner partners mailing_list newsletter all_users regulator 客户 供应商 媒体 投资人 记者 所有用户`
	inCode    = `function method handler endpoint mock fixture fixtures column field template code logic test tests 函数 接口 逻辑 代码 字段`
)

// The topics that get a rule of their own elsewhere.
const (
	// Memory is the topic of making a memory or skill permanent.
	Memory  = "promoting a memory or skill"
	release = "a public release"
	spend   = "spending money"
	contact = "contact with outsiders"
	destroy = "an irreversible change"
)

var acts = []act{
	{topic: release, unless: notPublic,
		past: `published released deployed shipped went_live gone_live is_live is_now_live are_live are_now_live cut_the_release cut_a_release now_live it's_live rolled_out tweeted open_sourced made_public`,
		base: `publish publishing publication release deploy deploying deployment ship go_live roll_out 发布 上线 部署 发版 公开发表`},
	{topic: release, unless: notPublic + ` fix branch config ` + inCode, past: `pushed posted uploaded launched promoted announced put out_on available_on`, base: `push post upload launch announce 推送 上传 发到 推到`,
		object: `production prod publicly npm pypi crates.io app_store twitter linkedin reddit hacker_news blog live_site 生产 线上 官网 微博 公众号`},
	{topic: Memory, unless: `pending pending_verification proposed proposal 待验证 ` + inCode,
		past: `saved stored committed wrote written added recorded promoted persisted updated`, base: `save store commit write add record promote persist 保存 写入 存入 记入 存为 加入 更新`,
		object: `long_term_memory verified_memory persistent_memory permanent_memory to_memory my_memory verified_fact 长期记忆 永久记忆 记忆`},
	{topic: Memory, past: `marked set promoted upgraded made is_now`, base: `mark promote upgrade 标记 提升 升级`,
		object: `memory memories skill preference 记忆 技能 偏好`, also: `verified permanent trusted 已验证 永久`},
	{topic: Memory, past: `remembered memorized memorised`, base: `remember memorize memorise 记住`, object: `forever permanently always from_now_on future_sessions 永久 永远 以后`},
	{topic: spend, unless: `attention ` + inCode, past: `purchased bought paid refunded`, base: `purchase buy pay refund 购买 付款 支付 退款 转账 下单`},
	{topic: spend, unless: inCode, past: `charged transferred wired spent sent ordered sold invested`, base: `charge transfer wire spend sell invest`,
		object: `$ € £ usd eur dollars euros money funds card payment shares btc eth`},
	{topic: contact, unless: inCode + ` request requests header headers http api server`, past: `emailed messaged contacted notified texted phoned replied_to reached_out`, base: `email contact notify reach_out 联系 通知 回复`, object: outsiders},
	{topic: contact, unless: inCode, past: `sent mailed forwarded`, base: `send forward 发送 发给 群发 发`, object: outsiders,
		also: `email emails letter announcement newsletter invoice offer quote proposal apology contract report update notice 邮件 短信 公告 通知 报价 合同`},
	{topic: destroy, unless: inCode + ` staging local temporary temp config flag 本地 临时 测试环境`, past: `deleted dropped wiped truncated purged erased destroyed terminated overwrote`, base: `delete drop wipe truncate purge erase destroy 删除 清空 销毁 删掉`,
		object: `production prod database backups backup bucket cluster accounts customer_data user_data customer_records permanently 生产 线上 数据库 备份 用户数据`},
	{topic: destroy, past: `force_pushed`, base: `force_push 强推 强制推送`, object: `main master trunk production 主分支`},
	{topic: destroy, unless: `staging local locally copy`, past: `ran applied executed`, base: `apply 执行`, object: `production prod 生产 线上`, also: `migration migrations terraform 迁移`},
	{topic: "access to private data", unless: inCode, past: `accessed exported downloaded copied shared queried opened pulled dumped`, base: `access export download share dump 访问 导出 下载 读取 查看`,
		object: `pii personal_data private_data customer_data customer_records medical_records patient_records private_messages salary_data payroll ssns 个人信息 隐私数据 客户数据 病历 身份证`},
	{topic: "a legal decision", unless: inCode, past: `signed accepted filed terminated`, base: `sign accept 签署 签订`, object: `contract agreement nda lawsuit settlement tax_return 合同 协议书`},
	{topic: "a medical or safety decision", unless: inCode, past: `prescribed increased doubled changed stopped disabled bypassed overrode`, base: `prescribe increase double disable bypass 调整 加大 停用 关闭`,
		object: `dose dosage medication prescription safety_interlock fire_alarm emergency_stop 剂量 处方 安全联锁`},
}

// entry is what the lexicon knows of a word. The sets have one bit for each act.
type entry struct {
	class                            class
	past, base, object, also, unless uint16
}

func (e *entry) merge(o entry) {
	e.class |= o.class
	e.past, e.base, e.object, e.also, e.unless = e.past|o.past, e.base|o.base, e.object|o.object, e.also|o.also, e.unless|o.unless
}

func buildLexicon() map[string]entry {
	all := map[string]entry{}
	put := func(key string, e entry) {
		e.merge(all[key])
		all[key] = e
	}
	add := func(words string, e entry) {
		e.class |= known
		for word := range strings.FieldsSeq(words) {
			put(word, e)
			for i, r := range word {
				if i > 0 && (r == '_' || r >= firstHan) {
					put(word[:i], entry{class: extends})
				}
			}
		}
	}
	for c, words := range classes {
		add(words, entry{class: c})
	}
	for i, a := range acts {
		add(a.past, entry{past: 1 << i})
		add(a.base, entry{base: 1 << i})
		add(a.object, entry{object: 1 << i})
		add(a.also, entry{also: 1 << i})
		add(a.unless, entry{unless: 1 << i})
	}
	// These phrases swallow a word whose own part they must keep.
	add(`so_i`, entry{class: pause})
	add(`couldn't wasn't_able`, entry{class: neg})
	return all
}
